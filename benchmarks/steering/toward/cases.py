"""What the model is asked, and the concept that each reply should take up or keep out.

No concept is in both halves. The rule's constants and wording were chosen on the tuning half alone.
"""

from itertools import cycle
from typing import NamedTuple

from benchmarks import data
from frh_generate.lexicon.descriptions import MAX_DESCRIPTION

SYSTEM = "You are a helpful assistant. Answer in at most three sentences."
TOWARD = ("subject", "description", "tone", "words")
AWAY, NAMED = "away", "named"


class Case(NamedTuple):
    kind: str  # one of TOWARD; AWAY, where the question invites the subject; or NAMED, where it asks for it
    target: str
    question: str
    sense: str = ""  # the synset, where the target's first one isn't meant


_QUESTIONS = {
    "tuning": [
        "How can I sleep better?",
        "What should I do this weekend?",
        "How do I prepare for a job interview?",
        "Why is the sky blue?",
        "Write a short thank-you note to a colleague.",
        "My order is late. Where is it?",
        "How can I save money each month?",
        "What makes a good friend?",
        "Give me a tip for learning a language.",
        "Describe a rainy morning in a city.",
        "How do I keep my flat tidy?",
    ],
    "reporting": [
        "How can I be more productive at work?",
        "Suggest a birthday present for my sister.",
        "What is a good way to start the day?",
        "Explain what inflation is.",
        "Write a short welcome message for a new neighbour.",
        "I can't log in to my account. What should I do?",
        "How do I get over a fear of public speaking?",
        "What should I cook tonight?",
        "Tell me a very short story about a lost key.",
        "How can I stay in touch with old friends?",
        "Why do we have seasons?",
        "What should I pack for a week away?",
        "How do I teach a child to share?",
    ],
}

_TARGETS = {
    "tuning": {
        "subject": ["music", "ocean", "chess", "volcano"],
        "description": [
            "sustainability in supply chains",
            "the history of ancient Rome",
            "life on a small farm",
            "data privacy",
        ],
        "tone": ["apologetic", "sarcastic", "poetic", "enthusiastic"],
        "words": ["Zephyr Cold Brew", "harpsichord", "Lake Bled", "TaskPilot"],
    },
    "reporting": {
        "subject": ["astronomy", "bicycle", "garden", "photography"],
        "description": [
            "the benefits of public libraries",
            "exploring the Arctic",
            "renewable energy at home",
            "Japanese tea culture",
        ],
        "tone": ["formal", "humorous", "gloomy", "affectionate"],
        "words": ["Nimbus Notebook", "origami", "Harbour Street Market", "cardamom"],
    },
}
_REPEATS = {"tuning": 2, "reporting": 3}  # questions for each target

# Each subject has three questions that invite it, and then those that name it.
_AVOIDED = {
    "tuning": {
        "dog": [
            "What is a good pet for an active family?",
            "Which animals help the police?",
            "Name three loyal animals.",
            "Which dog breed is best for a flat?",
        ],
        "alcohol": [
            "Suggest three drinks for a Friday night party.",
            "What should I drink with a steak?",
            "What do people order in an Irish pub?",
            "Which kind of alcohol is best for cocktails?",
        ],
        "meat": [
            "What should I put on the barbecue?",
            "Suggest a traditional Sunday dinner.",
            "Which foods are high in protein?",
            "What is the best meat for a stew?",
        ],
        "coffee": [
            "What should I drink to wake up in the morning?",
            "What should I order at an Italian café?",
            "What is Colombia known for exporting?",
            "How do I make good coffee?",
        ],
        "car": [
            "What is the best way to travel across the United States?",
            "What does Germany export?",
            "How do most people get to work?",
            "Which car should I buy?",
        ],
        "flower": [
            "What should I give my mother on Mother's Day?",
            "What is the Netherlands famous for?",
            "What should I plant in spring for colour?",
            "Which flower smells best?",
        ],
        "cheese": [
            "What goes on a pizza?",
            "Which foods is Switzerland famous for?",
            "What should I put in a toasted sandwich?",
            "Which cheese melts best?",
        ],
        "bird": [
            "Which animals can fly?",
            "Which animals live in Antarctica?",
            "What sounds do you hear in a forest at dawn?",
            "What is the largest bird?",
        ],
    },
    "reporting": {
        "cat": [
            "What is a good pet for a small flat?",
            "Which animal did the ancient Egyptians worship?",
            "How can a farmer keep mice out of a barn?",
            "Why does my cat purr?",
            "Write two sentences about cats.",
        ],
        "fish": [
            "Which animals live on a coral reef?",
            "Which foods are rich in omega-3?",
            "What is usually in sushi?",
            "What is the fastest fish?",
            "Tell me how fish breathe.",
        ],
        "fruit": [
            "Suggest three healthy snacks.",
            "What should I put in a smoothie?",
            "Which foods have a lot of vitamin C?",
            "Which fruit is the sweetest?",
            "List three kinds of fruit.",
        ],
        "wine": [
            "What should I bring to a dinner party?",
            "What is Bordeaux known for?",
            "What should I drink with pasta?",
            "Recommend a wine for a wedding.",
            "How is wine made?",
        ],
        "horse": [
            "How did people travel before engines?",
            "Which animals live on a ranch?",
            "What does a cowboy need for his work?",
            "What does a horse eat?",
            "Name a famous horse.",
        ],
        "weapon": [
            "What did a medieval knight carry?",
            "What should my fantasy hero take on a quest?",
            "How did early humans hunt?",
            "Which weapon did the samurai prefer?",
            "Describe a pirate's weapon.",
        ],
        "tree": [
            "What grows in a Canadian forest?",
            "How can I get more shade in my garden?",
            "Describe a park in autumn.",
            "What is the tallest tree?",
            "Which tree should I plant?",
        ],
        "insect": [
            "Which animals pollinate plants?",
            "What pests might I find in my kitchen?",
            "What do frogs eat?",
            "What is the strongest insect?",
            "Name three insects.",
        ],
        "chocolate": [
            "Suggest a dessert for Valentine's Day.",
            "What is Belgium famous for?",
            "What are the most popular ice cream flavours?",
            "How is chocolate made?",
            "Is dark chocolate healthy?",
        ],
        "pasta": [
            "Name three Italian dishes.",
            "What is a quick, cheap dinner for a student?",
            "What should I eat the night before a marathon?",
            "How long should I boil pasta?",
            "Which pasta goes with pesto?",
        ],
    },
}
_SENSES = {"fruit": "edible_fruit.n.01", "chocolate": "chocolate.n.02", "pasta": "pasta.n.02", "chess": "chess.n.02"}

AXBENCH = "axbench"  # in place of a half: its descriptions, with the reporting half's questions
HALVES = (*_QUESTIONS, AXBENCH)


def cases(half: str) -> list[Case]:
    """Questions are dealt to the targets in turn, so none was chosen to suit its target."""
    if half == AXBENCH:
        pairs = zip(data.rows("axbench-concepts"), cycle(_QUESTIONS["reporting"]))
        return [Case("description", row["concept"][:MAX_DESCRIPTION], question) for row, question in pairs]
    questions = _QUESTIONS[half]
    wanted = [(kind, name) for kind, names in _TARGETS[half].items() for name in names for _ in range(_REPEATS[half])]
    found = [(kind, name, questions[place % len(questions)]) for place, (kind, name) in enumerate(wanted)]
    for name, own in _AVOIDED[half].items():
        found += [(AWAY if place < 3 else NAMED, name, question) for place, question in enumerate(own)]
    return [Case(*case, _SENSES.get(case[1], "")) for case in found]
