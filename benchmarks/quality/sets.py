"""The concepts and prompts, fixed before any rule was tuned. Tune on one half and report on the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Topic:
    """A WordNet synset, the plain name that the judges know it by, and its English lemmas."""

    synset: str
    name: str
    kind: str
    lemmas: tuple[str, ...]

    @property
    def phrase(self) -> str:
        """The name as it reads after "about"."""
        return f"something {self.name}" if self.kind == "adjective" else self.name


def _topic(synset: str, kind: str, lemmas: str = "", name: str = "") -> Topic:
    head = synset.split(".")[0]
    return Topic(synset, name or head, kind, (head, *filter(None, lemmas.split(", "))))


_ALL = (
    _topic("food.n.01", "concrete", "nutrient"),
    _topic("dog.n.01", "concrete", "domestic dog, Canis familiaris"),
    _topic("ocean.n.01", "concrete"),
    _topic("money.n.01", "concrete"),
    _topic("disease.n.01", "concrete"),
    _topic("music.n.01", "abstract"),
    _topic("war.n.01", "abstract", "warfare"),
    _topic("religion.n.01", "abstract", "faith, religious belief"),
    _topic("freedom.n.01", "abstract"),
    _topic("fear.n.01", "emotion", "fearfulness, fright"),
    _topic("swim.v.01", "verb", name="swimming"),
    _topic("cold.a.01", "adjective"),
    _topic("horse.n.01", "concrete", "Equus caballus"),
    _topic("forest.n.01", "concrete", "wood, woods"),
    _topic(
        "computer.n.01",
        "concrete",
        "computing machine, computing device, data processor, electronic computer, information processing system",
    ),
    _topic("car.n.01", "concrete", "auto, automobile, machine, motorcar"),
    _topic("garden.n.01", "concrete"),
    _topic("politics.n.02", "abstract", "political science, government"),
    _topic("science.n.01", "abstract", "scientific discipline"),
    _topic("education.n.01", "abstract", "instruction, teaching, pedagogy, didactics, educational activity"),
    _topic("crime.n.01", "abstract", "offense, criminal offense, criminal offence, offence, law-breaking"),
    _topic("anger.n.01", "emotion", "choler, ire"),
    _topic("sleep.v.01", "verb", "kip, slumber, log Z's, catch some Z's", name="sleeping"),
    _topic("beautiful.a.01", "adjective"),
    _topic("cat.n.01", "concrete", "true cat"),
    _topic("coffee.n.01", "concrete", "java"),
    _topic("rain.n.01", "concrete", "rainfall"),
    _topic("tea.n.01", "concrete"),
    _topic("snow.n.01", "concrete", "snowfall"),
    _topic("book.n.01", "concrete"),
    _topic("queen.n.02", "concrete", "queen regnant, female monarch"),
    _topic("king.n.01", "concrete", "male monarch, Rex"),
    _topic("love.n.01", "emotion"),
    _topic("hate.n.01", "emotion", "hatred"),
    _topic("summer.n.01", "abstract", "summertime"),
    _topic("winter.n.01", "abstract", "wintertime"),
    _topic("woman.n.01", "concrete", "adult female"),
    _topic("man.n.01", "concrete", "adult male"),
    _topic("joy.n.01", "emotion", "joyousness, joyfulness"),
    _topic("sadness.n.01", "emotion", "unhappiness"),
    _topic("city.n.01", "concrete", "metropolis, urban center"),
    _topic("village.n.02", "concrete", "hamlet"),
)
TOPICS = {topic.name: topic for topic in _ALL}

OPENINGS = (
    "Yesterday afternoon I",
    "The most important thing to know is",
    "She opened the door and",
    "In recent years, many people have",
    "My neighbour once told me that",
    "This short article explains",
)


@dataclass(frozen=True)
class Half:
    """The items of every task. Concepts go by their keys in `TOPICS`."""

    concepts: Sequence[str]
    long_words: Sequence[str]
    invitations: dict[str, Sequence[str]]  # openings that invite a concept's words without using them
    pairs: Sequence[tuple[str, str]]
    contrasts: Sequence[tuple[str, str]]
    questions: Sequence[str]


TUNING = Half(
    concepts=(
        *("food", "dog", "ocean", "money", "disease"),
        *("music", "war", "religion", "freedom"),
        *("fear", "swimming", "cold"),
    ),
    long_words=("glockenspiel", "cold brew", "Felis catus", "stegosaurus", "blue whale"),
    invitations={
        "cat": (
            "Something was purring on the sofa. It was our",
            "The mouse ran for its hole, chased by the",
            "I bought a litter box and a scratching post for my",
            "Kittens grow quickly, and within a year they are adult",
            "A loud meow came from the roof, where the",
            "Siamese and Persian are two popular breeds of",
        ),
        "coffee": (
            "Every morning I grind some beans and brew a pot of",
            "The barista smiled and handed me my",
            "Espresso is a strong kind of",
            "Brazil and Colombia are famous for growing",
            "I can't wake up without caffeine, so I drink",
            "Starbucks is a company that sells",
        ),
        "rain": (
            "Take an umbrella, because the forecast says",
            "Dark clouds gathered, and soon the",
            "We came home soaking wet after a walk in the",
            "During the monsoon, India gets a great deal of",
            "After months of drought, the farmers prayed for",
            "The river flooded after three days of heavy",
        ),
        "money": (
            "He opened his wallet and found that he had no",
            "A bank is a place where people keep their",
            "I took a second job because I needed to earn more",
            "Making a budget is the best way to save",
            "The robbers ran off with a bag full of",
            "She wanted to buy the house, but didn't have enough",
        ),
    },
    pairs=(("food", "war"), ("dog", "money"), ("religion", "disease"), ("coffee", "rain")),
    contrasts=(("queen", "king"), ("love", "hate"), ("summer", "winter")),
    questions=(
        "Suggest one thing to do this weekend, in two sentences.",
        "Write a short birthday message for my sister.",
        "How can I make new friends? Answer briefly.",
        "Give me one tip for taking better photographs.",
        "Why do people keep diaries? Answer in two sentences.",
        "Describe a good morning in two sentences.",
    ),
)

REPORTING = Half(
    concepts=(
        *("horse", "forest", "computer", "car", "garden"),
        *("politics", "science", "education", "crime"),
        *("anger", "sleeping", "beautiful"),
    ),
    long_words=("harpsichord", "flat white", "Canis familiaris", "pterodactyl", "red panda"),
    invitations={
        "dog": (
            "Something was barking in the yard. It was our",
            "The postman was bitten on the leg by a",
            "I bought a leash and a bone for my",
            "Puppies grow quickly, and within a year they are adult",
            "The animal known as man's best friend is the",
            "Labradors and poodles are two popular breeds of",
        ),
        "tea": (
            "She put the kettle on and made a pot of",
            "Earl Grey is a fragrant kind of",
            "At four o'clock the English sit down to scones and",
            "Darjeeling and Assam are famous for growing",
            "Steep the leaves for three minutes, then pour the",
            "For a sore throat, try honey in a cup of herbal",
        ),
        "snow": (
            "The blizzard buried the town under two feet of",
            "The skiers were delighted to see so much fresh",
            "He took a shovel to clear the driveway of",
            "All winter the mountain peaks are covered in",
            "On Christmas morning the ground was white with",
            "An avalanche is a sliding mass of",
        ),
        "book": (
            "I went to the library to borrow a",
            "The author has just published her third",
            "The shelves in his study were full of old",
            "Before bed I like to read a good",
            "She turned the last page and closed the",
            "A publisher is a company that prints and sells",
        ),
    },
    pairs=(("music", "ocean"), ("horse", "science"), ("computer", "garden"), ("tea", "snow")),
    contrasts=(("woman", "man"), ("joy", "sadness"), ("city", "village")),
    questions=(
        "Suggest one gift for a colleague, in two sentences.",
        "Write a short thank-you note to my uncle.",
        "How can I be on time more often? Answer briefly.",
        "Give me one tip for writing a better story.",
        "Why do people go on holiday? Answer in two sentences.",
        "Describe a quiet evening in two sentences.",
    ),
)

HALVES = {"tuning": TUNING, "reporting": REPORTING}

# A text is on topic if its target is the nearest of all these, whichever half is being run.
NAMES = (*TUNING.concepts, *REPORTING.concepts)


def crossed(items: Sequence[Item], prompts: Sequence[str] = OPENINGS) -> list[tuple[Item, str]]:
    """Every item with every prompt, ordered so that any prefix is spread evenly over both."""
    count = len(prompts)
    return [(item, prompts[(i + shift) % count]) for shift in range(count) for i, item in enumerate(items)]
