"""Prose prompts of an exact length. The text was written by a model for this benchmark."""

import torch
from transformers import PreTrainedTokenizerBase

SENTENCES = """\
The ferry left the mainland an hour late, and by then most of the passengers had given up on seeing the island by day.
Marta found a seat near the stairs and spread her papers over the table so that nobody would sit opposite her.
She had been sent to find out why the harbour wall, rebuilt only six years earlier, was already cracking at one end.
The engineers blamed the contractor, the contractor blamed the weather, and the council had stopped answering letters.
When the boat docked, a boy with a handcart offered to take her bags up the hill for the price of a sandwich.
The guest house stood behind the school, with a row of wet boots by the door and a smell of onions in the hall.
Her landlady talked through the whole of supper, mostly about a nephew who had moved away and never wrote.
It rained all night, and the gutter above her window overflowed onto the roof of the shed.
In the morning she walked the length of the wall with a notebook, stopping every few steps to measure a gap.
Two fishermen watched her from a bench and made no secret of thinking that she was wasting her time.
The older of them said that the sand had begun to shift the year the new channel was dredged.
Nobody had mentioned a channel in any of the reports, so she asked him to show her where it ran.
They borrowed a small boat and spent the afternoon lowering a weighted line over the side.
The water was nearly twice as deep as her chart claimed, and the current pulled hard towards the rocks.
That evening she rang the office, but the only person still there was the caretaker, who promised to leave a note.
She ate alone at the inn, where a few regulars were arguing about whether the post office would close.
The island's records were kept in a room above the library, in boxes that had once held apples.
It took her two days to find the minutes of the meeting at which the dredging had been approved.
Only four members had attended, and the discussion had lasted less time than the one about parking.
A survey had been ordered and paid for, although there was no sign that anyone had carried it out.
The clerk, a careful man close to retirement, seemed relieved that somebody had finally come to ask.
He made tea, shut the door, and took a brown envelope from the back of his bottom drawer.
Inside were photographs of the beach taken every spring from the same spot on the cliff path.
Laid side by side, they showed the shoreline creeping inland by about the width of a road each year.
On Friday the wind rose, the crossing was cancelled, and the shop ran out of bread before noon.
With nothing else to do, Marta wrote the first half of her report at the kitchen table.
She tried to keep the tone neutral, knowing that the people she named would have to go on living next to each other.
Towards midnight there was a knock, and she found the younger fisherman on the step with a torch in his hand.
Part of the wall had gone, he said, and they needed every pair of hands to haul the boats up the slip.
They worked until it grew light, passing ropes along a line that included the teacher and half of her class.
By the time the tide turned, all but one of the boats were safe, and someone had brought down a pot of soup.
Marta sat on an upturned crate, too tired to take off her gloves, and thought about what she would tell them next.
""".splitlines()
FRESH = 8  # the last sentences of a prompt occur nowhere else in it, so that the model can't just copy what follows
REQUEST = "\n\nWrite the next two paragraphs of this story."


def prompts(tokenizer: PreTrainedTokenizerBase, rows: int, tokens: int, first: int = 0) -> torch.Tensor:
    """[rows, tokens] ids. Each of up to 32 rows ends at a different sentence, counted from `first`.

    They are chats if the tokenizer has a template, and they are long enough for it.
    """
    before, after = _template(tokenizer)
    if len(before + after) >= tokens:
        before, after = [], []
    batch = []
    for row in range(first, first + rows):
        end = (FRESH + row) % len(SENTENCES)
        story = SENTENCES[end:] + SENTENCES[:end]
        filler, ending = (
            tokenizer.encode(" " + " ".join(part), add_special_tokens=False)
            for part in (story[:-FRESH], story[-FRESH:])
        )
        batch.append(before + (filler * (tokens // len(filler) + 1) + ending + after)[len(before) - tokens :])
    return torch.tensor(batch)


def _template(tokenizer: PreTrainedTokenizerBase) -> tuple[list[int], list[int]]:
    """The tokens before the story and after it."""
    if not tokenizer.chat_template:
        return [], []
    chat = [{"role": "user", "content": "STORY" + REQUEST}]
    before, after = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False).split("STORY")
    return tokenizer.encode(before, add_special_tokens=False), tokenizer.encode(after, add_special_tokens=False)
