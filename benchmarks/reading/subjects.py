"""Texts with one known subject each: news stories, and model-written sentences that never name their subject."""

_TABLE = """
music.n.01 | The quartet rehearsed the slow movement until the cellist was happy. | Her second album mixes folk ballads with heavy guitar riffs. | The chorus returns in a minor key after the bridge.
war.n.01 | The garrison surrendered after a siege of eleven weeks. | Artillery pounded the trenches before the infantry advanced. | Both sides signed an armistice and exchanged their prisoners.
medicine.n.02 | The doctor listened to his chest and prescribed antibiotics. | A second dose is given if the fever has not fallen. | Surgeons removed the tumour, and she left the ward a week later.
cooking.n.01 | Fry the onions gently, then add the stock and let it simmer. | He seasoned the lamb and put it in a hot oven. | Whisk the yolks with sugar until they turn pale.
astronomy.n.01 | The telescope resolved a faint companion orbiting the red dwarf. | Spiral galaxies recede faster the farther away they are. | The comet will pass closest to the sun in March.
religion.n.01 | Pilgrims pray at the shrine before the dawn service. | The monks keep a vow of silence and study scripture. | Believers fast for a month and give alms to the poor.
law.n.01 | The judge ruled that the evidence was inadmissible. | Her attorney filed an appeal against the verdict. | The statute sets a maximum penalty of five years.
weather.n.01 | Showers will spread from the west, with gales on the coast. | A cold front brought hail and a sharp drop in temperature. | Tomorrow will start foggy and turn sunny by noon.
farming.n.01 | They rotate wheat with clover to keep the soil fertile. | The harvest was poor, so the herd was fed on hay. | Tractors replaced oxen, and yields doubled in a generation.
politics.n.02 | The coalition lost its majority after two ministers resigned. | Voters punished the governing party at the polls. | The senator announced that she would run for president.
mathematics.n.01 | The proof proceeds by induction on the number of vertices. | Every even integer is the double of another integer. | The derivative vanishes where the function has a maximum.
soccer.n.01 | The striker was offside, so the goal did not count. | United won on penalties after the keeper saved twice. | He curled a free kick into the top corner before half time.
dog.n.01 | The terrier barked at the postman and wagged its tail. | Puppies should be walked on a leash until they learn to heel. | Our spaniel buries every bone that we give her.
bird.n.01 | Swallows return each spring to nest under the eaves. | The heron stood still, then spread its wings and flew off. | The male has bright plumage and sings to attract a mate.
computer.n.01 | The laptop froze, so I added more memory and a faster processor. | Reboot after installing the driver for the graphics card. | The mainframe filled a room and read punched cards.
education.n.01 | Pupils sit their final exams at the age of eighteen. | The new curriculum gives teachers more freedom in class. | Tuition fees keep many students from taking a degree.
chess.n.02 | White sacrificed a bishop and mated in four moves. | The grandmaster castled early and pushed his pawns. | She lost her rook to a knight fork in the endgame.
volcano.n.02 | Lava poured from the crater and ash fell on the villages. | Magma rises through the vent when the pressure builds. | Etna erupted again last night, lighting up the sky.
money.n.01 | She counted the coins and notes in her purse. | He spent his wages and had to borrow fifty dollars. | Their savings ran out before the rent was paid.
painting.n.01 | The canvas shows a harbour in thick strokes of blue oil. | Rembrandt's late portraits hang in the east gallery. | She mixed the pigments on her palette and cleaned her brush.
ship.n.01 | The freighter dropped anchor outside the harbour. | The captain ordered the crew to the lifeboats as the hull split. | Her masts and rigging were replaced before the voyage.
crime.n.01 | The gang robbed three jewellers before the police caught them. | Burglaries and muggings rose sharply last year. | Detectives found the stolen goods in the suspect's garage.
wine.n.01 | The Merlot is aged in oak for eighteen months. | The sommelier uncorked a fine old Bordeaux. | This vintage is dry, with soft tannins and a long finish.
chemistry.n.01 | The acid reacts with zinc to give a salt and hydrogen. | A catalyst lowers the energy that the reaction needs. | Carbon forms four covalent bonds with other atoms.
beekeeping.n.01 | He smoked the hive before lifting out the frames of honey. | A new queen was introduced to stop the colony from swarming. | She wears a veil when she inspects the brood comb.
archery.n.01 | She drew the bow and sent the arrow into the gold. | His quiver was empty after the last round at seventy metres. | A longbow needs a stronger pull than a recurve.
railway.n.01 | The express left the platform ten minutes late. | Steam locomotives hauled coal along the branch track. | A signal failure stopped all trains outside the station.
marriage.n.01 | The bride and groom exchanged rings and vows. | They have been husband and wife for forty years. | He proposed in May, and the wedding was in June.
dinosaur.n.01 | Tyrannosaurus hunted in the late Cretaceous. | The sauropod's fossil bones were dug up in Utah. | Triceratops had three horns and a bony frill.
aviation.n.03 | The pilot lowered the flaps and lined up with the runway. | The jet climbed to its cruising altitude after takeoff. | Air traffic control diverted the flight to another airport.
poetry.n.01 | The sonnet ends with a rhyming couplet. | Keats wrote his great odes in a single year. | Each stanza has four lines in iambic metre.
clothing.n.01 | She wore a wool coat over a silk blouse and skirt. | These trousers are too tight, and the sleeves of the jacket too long. | He folded his shirts and socks into the drawer.
fishing.n.01 | He cast his line and waited for a trout to take the bait. | The trawlers came home with nets full of cod. | Anglers need a licence to use a rod on this river.
sleep.n.01 | She dozed off at once and dreamed until morning. | Insomnia kept him awake in bed for hours. | A short nap after lunch leaves me less drowsy.
coffee.n.01 | The barista pulled a double espresso and steamed the milk. | Arabica beans are roasted and ground just before brewing. | I need a strong latte before I can face the morning.
earthquake.n.01 | The tremor measured seven on the Richter scale. | Buildings swayed and collapsed when the fault slipped. | Aftershocks were felt far from the epicentre.
photography.n.01 | Use a wide aperture and a fast shutter in low light. | She developed the negatives in her darkroom. | He set the camera on a tripod and changed the lens.
horse.n.01 | The mare galloped across the paddock with her foal. | He tightened the saddle and put his foot in the stirrup. | The stallion was shod and led back to the stable.
genetics.n.01 | The trait is recessive, so both parents must carry the allele. | A mutation on the seventh chromosome causes the disorder. | They sequenced the DNA of three generations.
architecture.n.02 | The nave has pointed arches and a ribbed vault. | Her design wraps a glass facade around a concrete core. | Doric columns support the temple's pediment.
insect.n.01 | The beetle has six legs and hard wing cases. | Caterpillars pupate and emerge as moths. | Ants and termites live in large colonies.
tax.n.01 | You can deduct these expenses on your annual return. | The levy on imports brought the treasury more revenue. | The IRS audited him and demanded what he owed.
dentistry.n.01 | The molar needed a filling and a crown. | She had her wisdom teeth pulled under anaesthetic. | Flossing keeps plaque away from the gums.
movie.n.01 | The director shot the last scene in a single take. | The sequel won two Oscars and broke box office records. | The actress was cast after one screen test in Hollywood.
gardening.n.01 | Prune the roses in March and mulch the beds. | She sowed lettuce seeds and pulled up the weeds. | Water the seedlings before moving them to the border.
electricity.n.01 | The current through the wire rises with the voltage. | A blown fuse left the house without power. | Transformers feed the grid from the turbines.
philosophy.n.02 | Kant asked how knowledge is possible before experience. | The Stoics held that virtue is the only good. | Is free will compatible with determinism?
car.n.01 | The sedan needs new brakes and a set of tyres. | He shifted into fifth gear and overtook on the motorway. | My old Toyota would not start, so I called a mechanic.
"""  # noqa: E501

SENTENCES = {synset: texts for synset, *texts in (line.split(" | ") for line in _TABLE.strip().splitlines())}

# Categories that Reuters' indexers gave to news stories, by the synset that names each.
REUTERS = {
    **{f"{name}.n.01": name for name in ("coffee", "sugar", "copper", "cotton", "ship", "rubber", "zinc", "tin")},
    **{"cocoa.n.01": "cocoa", "gold.n.03": "gold", "petroleum.n.01": "crude", "aluminum.n.01": "alum"},
    **{"steel.n.01": "iron-steel", "natural_gas.n.01": "nat-gas", "employment.n.01": "jobs", "trade.n.01": "trade"},
    **{"inflation.n.01": "cpi", "net_income.n.01": "earn", "takeover.n.02": "acq", "currency.n.01": "money-fx"},
    **{"interest_rate.n.01": "interest", "grain.n.02": "grain", "livestock.n.01": "livestock", "retail.n.01": "retail"},
}


def half(number: int) -> list[tuple[str, str]]:
    """Each text of every other subject, with its synset."""
    return [(text, synset) for synset in list(SENTENCES)[number::2] for text in SENTENCES[synset]]


def reuters(number: int, each: int = 6) -> list[tuple[str, str]]:
    """The first 30 words after the headline, of every other story that has just one category."""
    from nltk.corpus import reuters

    pairs = []
    for synset, category in REUTERS.items():
        files = [file for file in reuters.fileids(category) if len(reuters.categories(file)) == 1][number::2]
        stories = (reuters.raw(file).partition("\n")[2].split() for file in files)
        pairs += [(" ".join(words[:30]), synset) for words in stories if len(words) >= 30][:each]
    return pairs
