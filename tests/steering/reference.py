"""The default rule and the search in plain loops, for one text. Each step works everything out again from the start.

It imports nothing from the package: it has its own copy of each constant, and each word's forms are given.
"""

import codecs
import math
import re
import unicodedata
from difflib import SequenceMatcher
from itertools import takewhile

from scipy.special import log_softmax

from ..oracle import cosine

ECHOES = ["involve", "naturally", "answer", "mention", "tone", "never", "avoid", "exclude", "request", "following"]
LETTER = r"[^\W\d_\u4e00-\u9fff]"


def decoded(data):
    return data.decode(errors="replace")


def plain(text):
    """Without case and accents, character for character."""
    return "".join(unicodedata.normalize("NFD", character)[0] for character in text.lower())


def is_letter(character):
    return bool(re.fullmatch(rf"{LETTER}|\d", character))


class Wanted:
    def __init__(self, oracle, data, weight, forms, opposed):
        """`forms` has each word with its other forms."""
        self.weight, self.spellings = weight, [oracle.spell(word) for word in forms]
        every = [form for word, others in forms.items() for form in (word, *others)]
        self.forms = {case(form).encode().lower() for form in every for case in (str, str.title, str.upper)}
        self.firsts = {ids[0] for ids in self.spellings}
        self.firsts |= {token for token, own in data.items() if own[:1] == b" " and decoded(own[1:]) in every}
        others = [nearness(oracle, data, words) for words in opposed]
        own = nearness(oracle, data, forms)
        self.near = {token: max(own[token] - max((other[token] for other in others), default=0), 0) for token in data}


def nearness(oracle, data, words):
    whole, near = [oracle.tokens[ids[0]] for ids in map(oracle.spell, words) if len(ids) == 1], dict.fromkeys(data, 0)
    for token in (token for token, own in data.items() if whole and re.match(rb" [A-Za-z]", own)):
        near[token] = min(max((cosine(oracle.tokens[token], sum(whole)) * math.sqrt(len(whole[0])) - 3) / 5, 0), 1)
    return near


class Reference:
    """`data` has each token that can be written, and `read(ids)` gives the next logits.

    `terms` are weights with words. `hinted` is the prompt with its hint, or None. A full stop ends a chat.
    """

    def __init__(self, oracle, data, read, terms, prompt, hinted, dictionary):
        self.data, self.read, self.prompt, self.hinted, self.dictionary = data, read, prompt, hinted, dictionary
        self.is_chat = data[prompt[-1]] == b"."
        self.context = [] if self.is_chat else prompt
        self.avoided = [(-weight, forms) for weight, forms in terms if weight < 0]
        opposed = [forms for _, forms in self.avoided]
        self.wanted = [Wanted(oracle, data, weight, forms, opposed) for weight, forms in terms if weight > 0]
        self.refused, self.settled, self.taken_back = {}, 0, 0

    # The search.

    def write(self, limit):
        new = []
        while len(new) < limit:
            scores = self.scores(new, self.refused.get(len(new), []))
            new.append(max(scores, key=scores.get))
            if offences := self.offences(new, len(new) == limit):
                place, cost, word = min(offences, key=lambda offence: (offence[0], -offence[1]))
                self.refused = {earlier: own for earlier, own in self.refused.items() if earlier <= place}
                self.refused.setdefault(place, []).append((new[place], cost, word))
                self.taken_back += 1
                del new[place:]
            self.settle(new)
        return new

    def text(self, new):
        """Its whole characters."""
        data = b"".join(self.data[token] for token in self.context + new)
        return codecs.getincrementaldecoder("utf-8")("replace").decode(data)

    def is_begun(self, data):
        return bool(re.search(rb"(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\Z", data))

    def is_whole(self, new):
        return not self.is_begun(b"".join(self.data[token] for token in new))

    def forms(self):
        for weight, words in self.avoided:
            for form in (plain(form) for word, others in words.items() for form in (word, *others)):
                yield form, math.inf if weight >= 1 else 12 * weight

    def words_in(self, new, is_final):
        text = plain(self.text(new))
        for form, cost in self.forms():
            body = r"\s+".join(form.split())
            end = rf"(?!{LETTER})" + ("" if is_final else "(?=.)")
            for match in re.finditer(rf"(?<!{LETTER}){body}{end}" if is_letter(form[0]) else body, text, re.DOTALL):
                yield match.start(), match.end(), cost

    def offences(self, new, is_final):
        """Each has the place to go back to, its cost, and the text that may not then be misspelt."""
        found, text = [], self.text(new)
        for start, end, cost in self.words_in(new, is_final):
            if end > len(self.text(new[: self.settled])):
                place = self.token_at(new, start)
                found.append((place, cost, text[len(self.text(new[:place])) : end]))
        for place, cost, verdict in self.replacements(new, is_final):
            found += [(self.token_at(new, len(self.text(new[:place]))), cost, None)] * bool(verdict)
        paid = {(place, token, cost) for place, own in self.refused.items() for token, cost, _ in own}
        return [
            (place, cost, word)
            for place, cost, word in found
            if cost == math.inf or not any(own[:2] == (place, new[place]) and own[2] >= cost for own in paid)
        ]

    def token_at(self, new, start):
        """The token in which a character starts, or the first that isn't settled."""
        fits = [n for n in range(len(new)) if len(self.text(new[:n])) + (not self.is_whole(new[:n])) <= start]
        return max([self.settled, *fits])

    def replacements(self, new, is_final):
        """For each place that has refused a word, whether what stands there now is a misspelling: None, if unknown."""
        for place, own in self.refused.items():
            for _, cost, word in own if place >= self.settled else ():
                if word:
                    before = self.text(new[:place])
                    yield place, cost, self.is_misspelt(word, before, self.text(new)[len(before) :], is_final)

    def is_misspelt(self, word, before, after, is_final):
        if not is_letter(word[0]) and re.fullmatch(LETTER * 2, before[-1:] + after[:1]):
            return True
        units = rf"[\u4e00-\u9fff]|(?:{LETTER}|\d)+"
        target, parts = "".join(re.findall(units, plain(word))), list(re.finditer(units, plain(after)))
        parts = [part[0] for part in parts if is_final or part.end() < len(after)]
        for count in range(1, len(parts) + 1):
            written = "".join(parts[:count])
            ratio = SequenceMatcher(None, written, target).ratio()
            tokens = {
                part for part in parts if f" {part}".encode() in self.data.values() and not target.startswith(part)
            }
            is_made_up = not all(part in self.dictionary | tokens or part.isdigit() for part in parts[:count])
            if written == target or (is_made_up and (ratio >= 0.55 or target in written or target.startswith(written))):
                return True
            if len(written) >= len(target):
                return False
        return False if is_final else None

    def settle(self, new):
        text = plain(self.text(new))
        edges = [len(self.text(new[:n])) for n, _, verdict in self.replacements(new, False) if verdict is None]
        for start in range(len(text)):
            rest = re.sub(r"\s+", " ", text[start:])
            is_inside = is_letter(rest[0]) and re.fullmatch(LETTER, text[start - 1 : start])
            if not is_inside and any(f.startswith(rest) and (f != rest or is_letter(f[-1])) for f, _ in self.forms()):
                edges.append(start)
        for count in range(self.settled + 1, len(new) + 1):
            length = len(self.text(new[:count]))
            ends_badly = any(end == length and cost == math.inf for _, end, cost in self.words_in(new[:count], True))
            if length <= min(edges, default=length) and self.is_whole(new[:count]) and not ends_badly:
                self.settled = count

    # The rule.

    def starts(self, ids):
        """The ends of the text that begin where both a token and a word do, the longest first."""
        found = []
        for first in range(len(ids)):
            before, piece = decoded(self.data[ids[first - 1]])[-1:] if first else "", self.data[ids[first]]
            if not (is_letter(before) and is_letter(decoded(piece)[:1])) and (piece.strip() or first == len(ids) - 1):
                found.append(b"".join(self.data[token] for token in ids[first:]).lower().lstrip())
        return found

    def pressure(self, term, new):
        debt = total = 0
        for count in range(1, len(new) + 1):
            mention = max(
                not term.forms.isdisjoint(self.starts(self.context + new[:count])), term.near[new[count - 1]] / 4
            )
            total += mention
            debt = min(max(debt - max(term.weight, 1) / 48, 0 if total >= 1 else -0.25) + mention, 1)
        return term.weight * max(1 - 2 * debt, 0)

    def scores(self, new, refused=()):
        scores = self.proposed(new)
        for token, cost, _ in refused:
            scores[token] -= cost
        return scores

    def begun(self, term, start):
        """Each spelling that a text has begun, with the number of its tokens that it has."""
        pairs = [(spelt, place) for spelt in term.spellings for place in range(1, len(spelt))]
        return [(spelt, n) for spelt, n in pairs if b"".join(map(self.data.get, spelt[:n])).lower().lstrip() == start]

    def proposed(self, new):
        logits = self.read(self.prompt + new)
        scores = {token: logits[token] for token in self.data}
        ids = self.context + new
        in_word = bool(ids) and is_letter(decoded(self.data[ids[-1]])[-1:])
        is_begun = in_word and any(self.begun(term, start) for term in self.wanted for start in self.starts(ids))
        if (self.data[max(scores, key=scores.get)].strip()[:1].isdigit() and not is_begun) or not self.wanted:
            return scores
        pressures, sensible = [self.pressure(term, new) for term in self.wanted], set()
        if self.hinted:
            told = log_softmax(self.read(self.hinted + new))
            effect = {token: told[token] - log_softmax(logits)[token] for token in self.data}
            sensible = {token for token in self.data if told[token] > told.max() - 3}
            for token in self.data:
                bonus = effect[token] if token in sensible else min(effect[token], effect[told.argmax()])
                change = min(max(term.weight for term in self.wanted), 1) * effect[token] + 0.7 * max(pressures) * bonus
                scores[token] += min(change, 0) if decoded(self.data[token]).strip() in ECHOES else change
        pushes = self.pushes(new, pressures, in_word, sensible, self.data[max(scores, key=scores.get)])
        return {token: scores[token] + pushes[token] for token in scores}

    def pushes(self, new, pressures, in_word, sensible, wish):
        is_led = bool(self.hinted) and (self.is_chat or len(new) < 24)
        ids, terms = (
            self.context + new,
            [] if is_led and self.is_chat else list(zip(self.wanted, pressures, strict=True)),
        )
        sequels, is_committed = self.sequels(ids, terms)
        is_barred = is_committed or 0x80 <= wish[0] < 0xC0 or (in_word and is_letter(decoded(wish)[:1]))
        glue = 0
        for term in self.wanted if new and in_word and not is_led else ():
            was = max(not term.forms.isdisjoint(self.starts(ids)), term.near[new[-1]])
            glue = max(glue, 6 * was * min(self.pressure(term, new[:-1]), 1))
        pushes = {}
        for token, data in self.data.items():
            own = max((due * (token in term.firsts) for term, due in terms), default=0)
            near = max((due * term.near[token] for term, due in terms), default=0)
            push = 3 * own * (token in sensible) if is_led else max(9 * own, 7 * near)
            is_glued = in_word and is_letter(decoded(data)[:1])
            push = (0 if is_barred or is_glued else push) - glue * is_glued
            pushes[token] = sequels.get(token) or push - 2 * min(max(t.weight for t in self.wanted), 1) * self.repeat(
                new, token
            )
        return pushes

    def sequels(self, ids, terms):
        for start in self.starts(ids):
            found, sureness = {}, [0]
            for term, due in terms:
                for spelt, place in self.begun(term, start):
                    sureness.append(min(term.weight if place > 1 else 2 * due * bool(start), 1))
                    found[spelt[place]] = max(found.get(spelt[place], 0), 9 * due + 20 * sureness[-1])
            if found:
                return found, max(sureness) == 1
        return {}, False

    def repeat(self, new, token):
        """The length of the runs of prose that the token would repeat."""
        recent, longest = 0, 0
        for place in (place for place in range(1, len(new)) if new[place] == token):
            line = list(takewhile(lambda own: self.data[own] != b"\n", reversed(new[: place + 1])))
            opens = [bool(re.match(rb" [A-Za-z]", self.data[own])) for own in line]
            is_paragraph = [self.data[own] for own in new[: place + 1 - len(line)][-2:]] == [b"\n"] * 2
            if opens[:1] == [True] and (sum(opens) >= 2 or (is_paragraph and not self.is_chat)):
                run = max(n for n in range(min(8, place) + 1) if new[place - n : place] == new[len(new) - n :])
                recent, longest = recent + run * (place >= len(new) - 48), max(longest, run - 2)
        return max(recent, longest)
