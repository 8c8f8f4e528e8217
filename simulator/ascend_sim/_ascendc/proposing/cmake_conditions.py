"""Evaluates the condition of CMake's `if`."""

import operator
import os
import re
from collections.abc import Callable, Collection, Mapping

from ascend_sim._ascendc.proposing.cmake_syntax import Word
from ascend_sim._ascendc.proposing.parts import unknown_names, without_unknowns

_FALSE = ("", "0", "OFF", "NO", "FALSE", "N", "IGNORE")
_TRUE = ("ON", "YES", "TRUE", "Y")
_ORDERS = {
    "EQUAL": operator.eq,
    "LESS": operator.lt,
    "GREATER": operator.gt,
    "LESS_EQUAL": operator.le,
    "GREATER_EQUAL": operator.ge,
}
_COMPARISONS = {"STREQUAL", "MATCHES", "IN_LIST", *_ORDERS, *(f"VERSION_{name}" for name in _ORDERS)}
_QUESTIONS = ("DEFINED", "EXISTS", "IS_DIRECTORY", "TARGET", "COMMAND", "POLICY")


def _is_true(value: str) -> bool:
    return value.upper() not in _FALSE and not value.endswith("NOTFOUND")


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


class Condition:
    """One condition, whose `${...}` have been replaced. A variable that nothing sets is taken to be empty."""

    def __init__(self, words: list[Word], variables: Mapping[str, str], defined_names: Collection[str]) -> None:
        self._words = list(words)
        self._variables = variables
        self._defined_names = defined_names
        # The variables whose value was needed, and is not known.
        self.guessed: list[str] = []
        self.holds = self._joined("OR", any, lambda: self._joined("AND", all, self._negated))

    def _takes(self, *keywords: str) -> str | None:
        if self._words and not self._words[0].is_quoted and self._words[0].text in keywords:
            return self._words.pop(0).text
        return None

    def _next(self) -> Word:
        return self._words.pop(0) if self._words else Word("", is_quoted=True)

    def _known_part(self, text: str) -> str:
        self.guessed += unknown_names(text)
        return without_unknowns(text)

    def _value(self, word: Word) -> str:
        return self._known_part(word.text if word.is_quoted else self._variables.get(word.text, word.text))

    def _joined(self, keyword: str, join: Callable[[list[bool]], bool], operand: Callable[[], bool]) -> bool:
        values = [operand()]
        while self._takes(keyword):
            values.append(operand())
        return join(values)

    def _negated(self) -> bool:
        if self._takes("NOT"):
            return not self._negated()
        if self._takes("("):
            value = self._joined("OR", any, lambda: self._joined("AND", all, self._negated))
            self._takes(")")
            return value
        if question := self._takes(*_QUESTIONS):
            return self._answer(question, self._next().text)
        left = self._next()
        if comparison := self._takes(*_COMPARISONS):
            if not left.is_quoted and left.text.isidentifier() and left.text not in self._variables:
                self.guessed.append(left.text)
            return self._compare(self._value(left), comparison, self._next())
        if left.is_quoted or left.text in self._variables or not left.text.isidentifier():
            return _is_true(self._value(left))
        if left.text.upper() not in (*_TRUE, *_FALSE):
            self.guessed.append(left.text)
        return left.text.upper() in _TRUE

    def _answer(self, question: str, name: str) -> bool:
        if question in ("EXISTS", "IS_DIRECTORY"):
            exists = os.path.exists if question == "EXISTS" else os.path.isdir
            return self._known_part(name) == name and exists(name)
        if question == "DEFINED":
            return name in self._variables
        return name in self._defined_names

    def _compare(self, left: str, comparison: str, word: Word) -> bool:
        right = self._value(word)
        # Projects spell the chip's name in either case, and it is given here in only one.
        flags = re.IGNORECASE if left.lower().startswith("ascend") else 0
        if comparison == "MATCHES":
            return bool(re.search(right, left, flags))
        if comparison in ("STREQUAL", "IN_LIST"):
            candidates = right.split(";") if comparison == "IN_LIST" else [right]
            return any(re.fullmatch(re.escape(each), left, flags) for each in candidates)
        return bool(_ORDERS[comparison.removeprefix("VERSION_")](_numbers(left), _numbers(right)))
