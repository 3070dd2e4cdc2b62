"""Model-written sentences, each of which uses a word in one of two unrelated senses. The senses are model-labelled."""

_TABLE = """
bank.n.01 | We moored the canoe and sat on the bank of the river. | depository_financial_institution.n.01 | The bank raised its rates on loans and mortgages.
bat.n.01 | A bat flew out of the cave at dusk to hunt moths. | bat.n.05 | He swung the bat and hit the ball over the fence.
crane.n.04 | A crane lifted the steel beams onto the building site. | crane.n.05 | A crane stood in the marsh, preening its feathers.
waiter.n.01 | Our server brought the menu and took our order for dinner. | server.n.03 | The server crashed when the database ran out of memory.
mouse.n.01 | A mouse nibbled the cheese and fled from the cat. | mouse.n.04 | Plug the mouse and the keyboard into the laptop.
spring.n.01 | The trees blossom in spring, when the days grow warm. | spring.n.02 | A coiled steel spring pushes the lever back.
plant.n.01 | The plant employs two thousand workers who assemble trucks. | plant.n.02 | This plant has glossy leaves and needs little water.
bass.n.07 | She plays bass in a jazz band. | freshwater_bass.n.01 | He caught a bass and two trout in the lake.
court.n.01 | The court found the defendant guilty of fraud. | court.n.04 | The tennis players walked onto the court for the final set.
cell.n.02 | The cell divides after its nucleus copies the DNA. | cell.n.07 | The guard locked the prisoner in his cell.
seal.n.09 | A seal dived off the ice to chase fish. | seal.n.08 | The pump leaks because its rubber seal is worn.
pitcher.n.01 | The pitcher struck out three batters in the ninth inning. | pitcher.n.02 | She poured lemonade from a glass pitcher.
organ.n.01 | The liver is the organ that cleans the blood. | organ.n.05 | The choir sang a hymn while he played the organ.
mole.n.06 | A mole burrowed under the lawn, hunting worms. | counterspy.n.01 | The intelligence agency feared that a mole was leaking its secrets.
tank.n.01 | The tank fired on the enemy infantry. | tank.n.02 | Rainwater is stored in a tank that holds a thousand litres.
port.n.01 | Cargo ships unload their containers at the port. | port.n.02 | After dinner we drank a glass of sweet vintage port.
bark.n.01 | The bark of the birch tree peels from its trunk. | bark.n.04 | The dog gave a loud bark and growled.
club.n.02 | Members of the club elect a committee every year. | golf_club.n.02 | The golfer chose a heavier club and hit the ball onto the green.
virus.n.01 | The virus infects the lungs and causes a fever. | virus.n.03 | A virus in the email attachment erased the files on my computer.
jam.n.01 | She spread strawberry jam on her toast. | crush.n.02 | Commuters sat for hours in a jam on the motorway.
student.n.01 | The teacher asked each pupil to hand in the homework. | pupil.n.02 | The pupil of the eye narrows in bright light.
ring.n.08 | He gave her a gold ring set with a diamond. | gang.n.01 | Police arrested the leaders of a smuggling ring.
trunk.n.01 | The oak has a thick trunk and spreading branches. | proboscis.n.02 | The elephant sprayed water with its trunk.
match.n.01 | He struck a match and lit the candle. | match.n.02 | Our team won the match by two goals.
nail.n.01 | She broke a nail on her finger and needed a manicure. | nail.n.02 | He hammered a nail into the plank.
bow.n.04 | The archer drew his bow and shot an arrow. | bow.n.03 | Waves broke over the bow of the ship.
palm.n.01 | He held the coin in the palm of his hand. | palm.n.03 | Coconuts hung from a tall palm on the beach.
coach.n.01 | The coach made the team train harder after the defeat. | bus.n.01 | Fifty passengers boarded the coach for the drive to the airport.
boxer.n.01 | The boxer knocked out the champion in the third round. | boxer.n.04 | Our boxer is a playful puppy that chews its leash.
mercury.n.01 | The lamp contains mercury, which is a toxic metal. | mercury.n.03 | Mercury orbits the sun faster than any other planet.
"""  # noqa: E501


def half(number: int) -> list[tuple[str, str, str]]:
    """For every other word, each text with the sense that it means and the one that it doesn't."""
    rows = [line.split(" | ") for line in _TABLE.strip().splitlines()][number::2]
    return [case for a, text_a, b, text_b in rows for case in ((text_a, a, b), (text_b, b, a))]
