"""English words that carry grammar and no meaning of their own, and those that are written with a full stop."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


GRAMMAR_WORDS = _set(
    # Articles, determiners and quantifiers
    "a an the this that these those each every either neither both all any some no none another other others such "
    "much many more most few less least several enough "
    # Pronouns
    "i me my myself you your yours yourself yourselves he him his himself she her hers herself it its itself we us our "
    "ours ourselves they them their theirs themselves one who whom whose which what whoever whatever whichever "
    "someone somebody something anyone anybody anything everyone everybody everything nobody nothing "
    # Auxiliaries
    "be am is are was were been being have has had having do does did can cannot could may might must shall should "
    "will would "
    # Prepositions
    "about above across after against along among around as at before behind below beneath beside besides between "
    "beyond by despite down during except for from in inside into of off on onto out outside over per since through "
    "throughout to toward towards under until up upon versus via vs with within without "
    # Conjunctions
    "and or but nor so yet if unless because although though while whereas whether than when whenever where wherever "
    "why how "
    # Adverbs
    "not yes also too very just only even still already again ever never always often sometimes here there now then "
    "thus however therefore perhaps rather quite almost else instead"
)

# Their full stop needn't end a sentence.
ABBREVIATIONS = _set("bros co corp dr ft gen gov inc jr ltd mr mrs ms mt prof rev sen sr st vs")


def is_grammar_word(word: str) -> bool:
    return word.lower() in GRAMMAR_WORDS


def is_abbreviation(word: str) -> bool:
    """An initial is one too."""
    return word.lower() in ABBREVIATIONS or (len(word) == 1 and word.isupper())
