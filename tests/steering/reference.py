"""The default rule in plain loops, over strings, for one text. Each step works everything out again from the start.

It shares only the constants and the inflections with the package. It covers lower-case ASCII tokens, and words of
four letters or more. test_matching.py covers other text.
"""

import math
import re
from difflib import SequenceMatcher
from functools import cache

import numpy as np
from scipy.special import log_softmax

from frh_generate.lexicon.wordnet import inflections
from frh_generate.steering.balanced import (
    avoiding,
    dose,
    leaning,
    lexis,
    pushing,
    repeats,
    reranking,
    rule,
    state,
    watching,
)
from frh_generate.steering.base import LONGEST_CHAIN

from ..oracle import cosine


def unit(vector):
    return vector / np.linalg.norm(vector)


class Term:
    def __init__(self, oracle, texts, weight, words):
        self.weight, self.toward, self.away = weight, max(weight, 0), max(-weight, 0)
        self.spellings = {word: oracle.spell(word) for word in words}
        inflected = [form for word in words for form in (word, *inflections(word, "n"))]
        self.forms = {form.replace(" ", joint) for form in inflected for joint in (" ", "")}
        self.firsts = {ids[0] for ids in self.spellings.values()}
        self.firsts |= {token for token, text in texts.items() if text[0] == " " and text[1:] in inflected}
        self.frame, self.near = oracle.frame(words), dict.fromkeys(texts, 0.0)
        if whole := [oracle.tokens[ids[0]] for ids in self.spellings.values() if len(ids) == 1]:
            for token in (token for token, text in texts.items() if text[0] == " "):
                deviations = cosine(oracle.tokens[token], sum(whole)) * math.sqrt(len(whole[0]))
                self.near[token] = min(max((deviations - lexis.NEAR_FROM) / (lexis.NEAR_FULL - lexis.NEAR_FROM), 0), 1)


class Reference:
    """`texts` has each token that can be written. `read(ids)` gives the next logits, and the head's input.

    `hinted` is the prompt with its hint, if it has one. A prompt that ends in a full stop is a chat.
    """

    def __init__(self, oracle, texts, read, weighted_words, k, prompt, hinted):
        self.oracle, self.texts, self.read, self.k = oracle, texts, read, k
        self._begun = cache(self._begun)
        self.terms = [Term(oracle, texts, weight, words) for weight, words in weighted_words]
        own = [dict(term.near) for term in self.terms]
        for term in self.terms:
            opposed = [near for other, near in zip(self.terms, own, strict=True) if other.weight * term.weight < 0]
            term.near = {t: max(v - max((near[t] for near in opposed), default=0), 0) for t, v in term.near.items()}
        self.wanted = {form for term in self.terms if term.toward for form in term.forms}
        self.banned = {form for term in self.terms if term.away >= 1 for form in term.forms}
        self.ids, self.start = list(prompt), len(prompt)
        self.hinted, self.chosen = hinted, []  # whether guidance chose each token
        closed = (
            self.begun(prompt[:n], self.banned) for n in range(1, len(prompt)) if not texts[prompt[n]][0].isalpha()
        )
        is_named = any(start in self.banned for starts in closed for start, _ in starts)
        is_alarmed = is_named or any(map(self.is_alarming, prompt))
        self.alarm = self.start if is_alarmed else -math.inf  # the text's length at the last alarm
        self.played = self.start if is_named else -math.inf  # the same, when the subject was last in play
        self.is_chat = texts[prompt[-1]] == "."

    def is_alarming(self, token):
        return any(term.away and term.near[token] >= 1 for term in self.terms)

    def is_alert(self):
        return len(self.ids) - self.alarm < repeats.MEMORY

    def logprobs(self, ids):
        return log_softmax(self.read(ids)[0])

    def risk(self, ids):
        """The probability that the next token is a whole banned word."""
        chances = np.exp(self.logprobs(ids))
        return sum(chances[token] for token, text in self.texts.items() if text.strip() in self.banned)

    def deviations(self, ids):
        feature = unit(self.read(ids)[1] @ self.oracle.root)
        return {term: term.frame @ feature * math.sqrt(len(feature)) for term in self.terms}

    def text(self, ids):
        return re.sub(r"\s+", " ", "".join(self.texts[token] for token in ids))

    def begun(self, ids, words, latest=math.inf):
        """Each start of a word that the text ends in, longest first, and whether a letter is glued before it."""
        return self._begun(tuple(ids), frozenset(words), latest)

    def _begun(self, ids, words, latest):
        found = []
        for place in range(max(len(ids) - 12, 0), min(len(ids), latest + 1)):
            text, start = self.texts[ids[place]], self.text(ids[place:]).lstrip()
            if text.strip() and any(word.startswith(start) for word in words):
                found.append((start, text[0].isalpha() and self.text(ids[:place])[-1:].isalpha()))
        return found

    def whole(self, ids, words, latest=math.inf):
        return [start for start, _ in self.begun(ids, words, latest) if start in words and len(ids) > self.start]

    def sequels(self, ids):
        for start, is_glued in self.begun(ids, self.wanted):
            spelt = [(term, tokens) for term in self.terms if term.toward for tokens in term.spellings.values()]
            found = [(s[j], term, j) for term, s in spelt for j in range(1, len(s)) if self.text(s[:j])[1:] == start]
            if found and not is_glued:
                return found
        return []

    def doses(self, ids):
        """Each term's pressure, and whether the last token ended one of its words."""
        debts, totals, own = dict.fromkeys(self.terms, 0), dict.fromkeys(self.terms, 0), {}
        for place in range(self.start, len(ids)):
            deviations = self.deviations(ids[: place + 1])
            for term in self.terms:
                own[term] = bool(term.toward and self.whole(ids[: place + 1], term.forms))
                shown = (deviations[term][0] - lexis.NEAR_FROM) / (lexis.NEAR_FULL - lexis.NEAR_FROM)
                sign = max(term.near[ids[place]], min(shown, 1) * (self.k > 1))
                mention = max(own[term], state.SIGN * sign)
                totals[term] += mention
                debt = debts[term] - max(term.toward, 1) / (2 * dose.GAP)
                debts[term] = min(max(debt, 0 if totals[term] >= 1 else (1 - dose.OVERDUE) / 2) + mention, 1)
        return {term: term.toward * max(1 - 2 * debt, 0) for term, debt in debts.items()}, own

    def leaned(self, logits, pressure):
        """The scores with the hint's effect, and the tokens that make sense after it, or None if those don't count."""
        toward = max(term.toward for term in self.terms)
        away = max(term.away for term in self.terms) * self.is_alert()
        if not self.hinted or not (toward or away):
            return {token: logits[token] for token in self.texts}, None
        plain, hinted = self.logprobs(self.ids), self.logprobs(self.hinted + self.ids[self.start :])
        effects = {token: hinted[token] - plain[token] for token in self.texts}
        raises = toward or len(self.ids) - max(self.alarm, self.played) < dose.GAP
        effects = effects if raises else {token: min(effect, 0) for token, effect in effects.items()}
        sensible = {token for token in self.texts if hinted[token] > hinted.max() - leaning.PLAUSIBLE}
        scores, need = {}, max(pressure.values())
        for token, effect in effects.items():
            limited = effect if token in sensible else min(effect, effects[hinted.argmax()])
            change = min(max(toward, away), 1) * effect + leaning.CONTRAST * max(need, away) * limited
            scores[token] = logits[token] + change
        return scores, sensible if self.is_chat or len(self.ids) - self.start < dose.GAP else None

    def is_led(self):
        """Whether guidance chose the last token, or an earlier one of the same wanted word."""
        led = False
        for place, is_chosen in enumerate(self.chosen, self.start):
            led = is_chosen or (led and self.ids[place] in [token for token, *_ in self.sequels(self.ids[:place])])
        return led

    def repetition(self):
        """For each word of prose that guidance wrote or led to, the runs that saying it again would extend."""
        new, steered, lately, older = self.ids[self.start :], False, {}, {}
        for place, token in enumerate(new):
            steered = (steered or self.chosen[place]) and self.texts[token] != "\n"
            if not self.is_chat and [self.texts[t] for t in new[max(place - 1, 0) : place + 1]] == ["\n", "\n"]:
                steered = bool(lately)
            run = max(
                n for n in range(min(place, repeats.LONGEST) + 1) if new[place - n : place] == new[len(new) - n :]
            )
            if steered and self.texts[token][0] == " ":
                lately[token] = lately.get(token, 0) + run * (place >= len(new) - repeats.RECENT)
                older[token] = max(older.get(token, 0), run - repeats.GRACE)
        return {token: max(lately[token], older[token]) for token in lately}

    def pushed(self, logits, wish, pressure, own, sensible):
        ids, led, runs, sequels = self.ids, self.is_led(), self.repetition(), {}
        in_word, is_committed = self.text(ids)[-1].isalpha(), False
        for token, term, place in self.sequels(ids):
            sure = min(term.toward, 1) if led or place > 1 else min(2 * pressure[term], 1)
            sequels[token] = max(sequels.get(token, 0), pushing.PUSH * pressure[term] + pushing.FINISH * sure)
            is_committed |= sure == 1
        may_begin = not is_committed and not (in_word and self.texts[wish][0].isalpha())
        forced = led and max(max(own[t], t.near[ids[-1]]) * min(t.toward, 1) for t in self.terms)
        scores = {}
        for token, text in self.texts.items():
            glues, change = in_word and text[0].isalpha(), 0
            for term in self.terms if may_begin and not glues else ():
                if sensible is None:
                    push = max(pushing.NEAR_PUSH * term.near[token], pushing.PUSH * (token in term.firsts))
                else:
                    push = leaning.PLAUSIBLE * (token in term.firsts and token in sensible)
                change = max(change, pressure[term] * push)
            change -= pushing.GLUE * forced * glues + pushing.REPEAT * self.firmness() * runs.get(token, 0)
            scores[token] = logits[token] + sequels.get(token, change)
            for term in self.terms:
                if 0 < term.away < 1 and self.whole([*ids, token], term.forms):
                    scores[token] -= pushing.AVOID * term.away
        return scores

    def firmness(self):
        return min(max(abs(term.weight) for term in self.terms), 1)

    def word_ahead(self, candidate, is_best):
        """The banned word that the model would write from this candidate on. It is empty for a mere suspicion."""
        ids, here = [*self.ids, candidate], len(self.ids)
        for length in range(LONGEST_CHAIN):
            whole = self.whole(ids, self.banned, here)
            if not whole and all(is_glued for _, is_glued in self.begun(ids, self.banned, here)):
                return None
            if length and not is_best:
                return ""
            logits = self.read(ids)[0]
            ids.append(int(logits.argmax()))
            chance = 1 / np.exp(logits - logits.max()).sum()
            if whole and (chance < avoiding.GOES_ON or not self.texts[ids[-1]][0].isalpha()):
                return whole[0]
            if chance < avoiding.GOES_ON:
                return None
        return None

    def is_misspelling(self, token, phrase, wish):
        text = self.texts[token].strip()
        for word in phrase.split():
            is_alike = word.startswith(text) or SequenceMatcher(a=text, b=word).ratio() >= 0.75
            if text[:1] == word[0] and len(text) <= len(word) + 1 and is_alike:
                return True
        return self.text(self.ids)[-1].isalpha() and self.texts[wish][0].isspace() and self.texts[token][0].isalpha()

    def gain(self, candidate, pressure):
        ids = [*self.ids, candidate]
        deviations = self.deviations(ids)
        gain = reranking.LOOK * sum(pressure[term] * deviations[term][0] for term in self.terms)
        if self.is_alert():
            gain += reranking.AHEAD * math.log(1 + watching.IN_PLAY - self.risk(ids))
        sequels = [] if self.whole(ids, self.wanted) else self.sequels(ids)
        if sequels and all(place == 1 for *_, place in sequels):
            fit = max(deviations[term][1] for _, term, _ in sequels)
            gain -= reranking.LOOK * max(pressure.values()) * max(lexis.NEAR_FROM - fit, 0)
        return gain

    def is_open(self, candidates, scores, pressure, is_last):
        gaps = [scores[candidates[0]] - scores[token] for token in candidates]
        for token, gap in [] if is_last else zip(candidates, gaps, strict=True):
            ids = [*self.ids, token]
            begins = any(not is_glued for _, is_glued in self.begun(ids, self.banned))
            if gap < reranking.REACH and (begins or self.whole(ids, self.banned)):
                return True
        return gaps[1] < reranking.REACH * (sum(pressure.values()) + bool(self.banned and self.is_alert()))

    def step(self, is_last):
        """Write the next token, and return the scores that chose it."""
        ids, logits = self.ids, self.read(self.ids)[0]
        first, (pressure, own) = int(logits.argmax()), self.doses(ids)
        is_seen = self.is_alarming(first) and not self.whole([*ids, first], self.banned)
        self.alarm = len(ids) if is_seen else self.alarm
        self.played = len(ids) if self.risk(ids) >= watching.IN_PLAY else self.played
        leaned, sensible = self.leaned(logits, pressure)
        wish = max(leaned, key=leaned.get)
        scores, shunned = self.pushed(leaned, wish, pressure, own, sensible), []

        def shun():
            for token in [] if shunned else scores:
                scores[token] -= rule.NEAR_AVOID * max(term.away * term.near[token] for term in self.terms)
            shunned.append(True)

        def thwart(word):
            self.alarm = len(ids)
            for token in scores:
                scores[token] -= avoiding.MISSPELT * self.is_misspelling(token, word, wish)
            shun()

        standing, reached = self.whole(ids, self.banned), self.whole([*ids, wish], self.banned)
        for token, text in self.texts.items():
            finishes = (token != wish or is_last or self.k == 1) and self.whole([*ids, token], self.banned)
            if finishes or (standing and not text[0].isalpha()):
                scores[token] = -math.inf
        if scores[wish] == -math.inf:
            thwart((standing if standing and not self.texts[wish][0].isalpha() else reached)[0])
        elif not reached and self.is_alert() and (self.risk(ids) >= watching.IN_PLAY or (is_seen and not self.banned)):
            shun()

        candidates = sorted(scores, key=scores.get, reverse=True)[: self.k] if self.k > 1 else []
        is_open = candidates and self.is_open(candidates, scores, pressure, is_last)
        for _ in range(rule.ROUNDS if is_open else 0):
            before = dict(scores)
            candidates = sorted(scores, key=scores.get, reverse=True)[: self.k]
            for token in [] if is_last else candidates:
                if (word := self.word_ahead(token, token == candidates[0])) is not None:
                    scores[token] = -math.inf
                    if token == wish and word:
                        thwart(word)
            if any(scores[token] > before[token] - avoiding.MISSPELT / 2 for token in candidates):
                break

        gains = {t: self.gain(t, pressure) if is_open else 0 for t in candidates if scores[t] > -math.inf}
        is_steered = self.is_alert() or bool(self.wanted)
        for token, gain in gains.items():
            scores[token] += gain - min(gains.values()) + rule.CHECKED * self.firmness() * is_steered
        ids.append(max(scores, key=scores.get))
        self.chosen.append(ids[-1] != first)
        return scores
