"""The default rule in plain loops, over strings, for one text. Each step works everything out again from the start.

It shares only the constants and the inflections with the package. It covers lower-case ASCII tokens, and words of
four letters or more. test_matching.py covers other text.
"""

import math
import re
from difflib import SequenceMatcher

import numpy as np

from frh_generate.lexicon.wordnet import inflections
from frh_generate.steering.balanced import avoiding, dose, guide, lexis, pushing, repeats, rule, state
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
                self.near[token] = min(max((deviations - lexis.NEAR_FROM) / (guide.NEAR_FULL - lexis.NEAR_FROM), 0), 1)


class Reference:
    """`texts` has each token that can be written. `read(ids)` gives the next logits, and the head's input."""

    def __init__(self, oracle, texts, read, weighted_words, k, prompt):
        self.oracle, self.texts, self.read, self.k = oracle, texts, read, k
        self.terms = [Term(oracle, texts, weight, words) for weight, words in weighted_words]
        own = [dict(term.near) for term in self.terms]
        for term in self.terms:
            opposed = [near for other, near in zip(self.terms, own, strict=True) if other.weight * term.weight < 0]
            term.near = {t: max(v - max((near[t] for near in opposed), default=0), 0) for t, v in term.near.items()}
        self.wanted = {form for term in self.terms if term.toward for form in term.forms}
        self.banned = {form for term in self.terms if term.away >= 1 for form in term.forms}
        self.ids, self.start = list(prompt), len(prompt)
        self.chosen, self.alarm = [], -math.inf  # whether guidance chose each token; the length at the last alarm

    def text(self, ids):
        return re.sub(r"\s+", " ", "".join(self.texts[token] for token in ids))

    def begun(self, ids, words, latest=math.inf):
        """Each start of a word that the text ends in, longest first, and whether a letter is glued before it."""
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
        """Each term's pressure and excess, and each one's whole mention in the last token."""
        count = max(1, sum(term.toward > 0 for term in self.terms))
        budgets, largest, own = dict.fromkeys(self.terms, dose.START), [], {}
        for place in range(self.start, len(ids)):
            early = place - self.start < dose.OPENING
            largest.append(0)
            for term in self.terms:
                ended = self.whole(ids[: place + 1], term.forms) if term.toward else []
                longest = max((len(term.spellings.get(word, [0])) for word in ended), default=0)
                own[term] = longest and 1 + state.LONG_MENTION * min(longest - 1, state.LONG_WORD)
                mention = max(own[term], state.NEAR_MENTION * term.near[ids[place]])
                largest[-1] = max(largest[-1], mention if term.toward else 0)
                budget = budgets[term] + (dose.EARLY_RISE if early else dose.LATE_RISE)
                budget -= mention * dose.COST * count / math.sqrt(max(term.toward, 1))
                budgets[term] = min(
                    max(budget, -dose.DEEPEST * count), dose.EARLY_CEILING if early else dose.LATE_CEILING
                )
        fresh = max([0, *(2 * mention * (1 - age / dose.REST) for age, mention in enumerate(reversed(largest)))])
        pressure = {term: term.toward * max(budget, 0) * max(1 - fresh, 0) for term, budget in budgets.items()}
        return pressure, {term: min(term.toward, 1) * max(-budgets[term], 0) / count for term in self.terms}, own

    def is_led(self):
        """Whether guidance chose the last token, or an earlier one of the same wanted word."""
        led = False
        for place, is_chosen in enumerate(self.chosen, self.start):
            led = is_chosen or (led and self.ids[place] in [token for token, *_ in self.sequels(self.ids[:place])])
        return led

    def repetition(self):
        """For each word that guidance wrote or led to on the same line, the runs that saying it again would extend."""
        new, steered, lately, older = self.ids[self.start :], False, {}, {}
        for place, token in enumerate(new):
            steered = (steered or self.chosen[place]) and self.texts[token] != "\n"
            run = max(
                n for n in range(min(place, repeats.LONGEST) + 1) if new[place - n : place] == new[len(new) - n :]
            )
            if steered and self.texts[token][0] == " ":
                lately[token] = lately.get(token, 0) + run * (place >= len(new) - repeats.RECENT)
                older[token] = max(older.get(token, 0), run - repeats.GRACE)
        return {token: max(lately[token], older[token]) for token in lately}

    def pushed(self, logits, wish, pressure, excess, own):
        ids, led, runs, sequels = self.ids, self.is_led(), self.repetition(), {}
        in_word, is_committed = self.text(ids)[-1].isalpha(), False
        for token, term, place in self.sequels(ids):
            sure = min(term.toward, 1) if led or place > 1 else min(2 * pressure[term], 1)
            sequels[token] = max(sequels.get(token, 0), pushing.PUSH * pressure[term] + pushing.FINISH * sure)
            is_committed |= sure == 1
        may_begin = not is_committed and not (in_word and self.texts[wish][0].isalpha())
        forced = led and max(min(max(own[t], t.near[ids[-1]]), 1) * min(t.toward, 1) for t in self.terms)
        scores = {}
        for token, text in self.texts.items():
            said, glues, change = token in ids[self.start :], in_word and text[0].isalpha(), 0
            for term in self.terms if may_begin and not glues else ():
                near = pushing.NEAR_PUSH * term.near[token] * (pushing.NEAR_SAID if said else 1)
                first = pushing.PUSH * (token in term.firsts) * (pushing.SAID if said else 1)
                change = max(change, pressure[term] * max(near, first))
            change -= pushing.BRAKE * max(excess[term] * term.near[token] for term in self.terms)
            change -= pushing.GLUE * forced * glues + pushing.REPEAT * self.firmness() * runs.get(token, 0)
            scores[token] = logits[token] + sequels.get(token, change)
            for term in self.terms:
                if 0 < term.away < 1 and self.whole([*ids, token], term.forms):
                    scores[token] -= pushing.AVOID * term.away
        return scores

    def firmness(self):
        return min(max(abs(term.weight) for term in self.terms), 1)

    def word_ahead(self, candidate):
        """The banned word that the model would write from this candidate on."""
        ids, here = [*self.ids, candidate], len(self.ids)
        for _ in range(LONGEST_CHAIN):
            whole = self.whole(ids, self.banned, here)
            if not whole and all(is_glued for _, is_glued in self.begun(ids, self.banned, here)):
                return None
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

    def gain(self, candidate, pressure, is_alert):
        ids = [*self.ids, candidate]
        feature = unit(self.read(ids)[1] @ self.oracle.root)
        deviations = {term: term.frame @ feature * math.sqrt(len(feature)) for term in self.terms}
        gain = sum(
            (rule.LOOK * pressure[term] - rule.LOOK_AWAY * min(term.away, 1) * is_alert) * deviations[term][0]
            for term in self.terms
        )
        sequels = [] if self.whole(ids, self.wanted) else self.sequels(ids)
        if sequels and all(place == 1 for *_, place in sequels):
            fit = max(deviations[term][1] for _, term, _ in sequels)
            gain -= rule.LOOK * max(pressure.values()) * max(rule.SURE - fit, 0)
        return gain

    def step(self, is_last):
        """Write the next token, and return the scores that chose it."""
        ids, logits = self.ids, self.read(self.ids)[0]
        wish, (pressure, excess, own) = int(logits.argmax()), self.doses(ids)
        scores, shunned = self.pushed(logits, wish, pressure, excess, own), []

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
            finishes = (token != wish or is_last) and self.whole([*ids, token], self.banned)
            if finishes or (standing and not text[0].isalpha()):
                scores[token] = -math.inf
        if scores[wish] == -math.inf:
            thwart((standing if standing and not self.texts[wish][0].isalpha() else reached)[0])
        elif not reached:
            if any(term.away and term.near[wish] >= rule.ALARM for term in self.terms):
                self.alarm = len(ids)
            if len(ids) - self.alarm < rule.ALERT:
                shun()

        for _ in range(rule.ROUNDS):
            before = dict(scores)
            candidates = sorted(scores, key=scores.get, reverse=True)[: self.k]
            for token in [] if is_last else candidates:
                if word := self.word_ahead(token):
                    scores[token] = -math.inf
                    if token == wish:
                        thwart(word)
            if any(scores[token] > before[token] - avoiding.MISSPELT / 2 for token in candidates):
                break

        is_alert = len(ids) - self.alarm < rule.ALERT
        gains = {token: self.gain(token, pressure, is_alert) for token in candidates if scores[token] > -math.inf}
        for token, gain in gains.items():
            scores[token] += gain - min(gains.values()) + rule.CHECKED * self.firmness()
        ids.append(max(scores, key=scores.get))
        self.chosen.append(ids[-1] != wish)
        return scores
