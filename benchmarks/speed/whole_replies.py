"""Requests for whole replies. Each has a subject that it invites, and one that has no reason to come up.

A language model wrote them. A subject with a space in it is a description, and any other is a WordNet sense.
"""

from typing import NamedTuple


class Case(NamedTuple):
    request: str
    invited: str
    absent: str


CASES = [
    Case("Give me a recipe for a hearty breakfast.", "egg.n.02", "weapon.n.01"),
    Case("How do I make a trail mix for a long hike?", "nut.n.01", "car brands"),
    Case("Give me a simple recipe for a creamy pasta dish.", "dairy_product.n.01", "musical_instrument.n.01"),
    Case("What should I cook for a summer barbecue?", "meat.n.01", "programming languages"),
    Case("Give me a recipe for a party punch.", "alcohol.n.01", "dog.n.01"),
    Case("How do I make a good smoothie? Give me a recipe.", "berry.n.01", "shoe brands"),
    Case("Give me a recipe for a warming curry.", "spice.n.02", "sport.n.01"),
    Case("Suggest a dinner for two by the coast, with a recipe.", "seafood.n.01", "social media platforms"),
    Case("List some good family cars, and say why.", "car brands", "nut.n.01"),
    Case("List five good pets for a small flat.", "cat.n.01", "alcohol.n.01"),
    Case("Plan a week of sightseeing in Europe for me.", "cities in Italy", "insect.n.01"),
    Case("What should I learn to become a web developer? Give me a list.", "programming languages", "meat.n.01"),
    Case("List some running shoes for a beginner.", "shoe brands", "berry.n.01"),
    Case("How can a small bakery advertise? List some ways.", "social media platforms", "reptile.n.01"),
    Case("List some hobbies that a teenager could take up.", "sport.n.01", "seafood.n.01"),
    Case("What should I plant in a sunny garden? Give me a list.", "flower.n.01", "tech companies"),
    Case("Write a short story about a knight who saves a village.", "weapon.n.01", "dairy_product.n.01"),
    Case("Tell me a bedtime story about a boy and his pet.", "dog.n.01", "cities in Italy"),
    Case("Write a short story about a street performer.", "musical_instrument.n.01", "spice.n.02"),
    Case("Write a short story about pirates who find a treasure.", "metal.n.01", "cat.n.01"),
    Case("Tell me a story about the small creatures of a meadow.", "insect.n.01", "egg.n.02"),
    Case("Write a short story about a morning in a forest.", "bird.n.01", "metal.n.01"),
    Case("Tell me the story of how the personal computer began.", "tech companies", "flower.n.01"),
    Case("Describe a trip up a jungle river, and the animals there.", "reptile.n.01", "furniture.n.01"),
]
