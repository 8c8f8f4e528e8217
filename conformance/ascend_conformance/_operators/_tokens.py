"""What the operators share that treat each token by itself."""

from ascend_conformance._model.case import Arguments
from ascend_conformance._model.random import Random
from ascend_conformance._operators._sequences import pick_below
from ascend_conformance._oracle.laws import FollowUp, Law


def token_alone(*per_token: str) -> Law:
    """Makes the law that a token gives the same alone as in its batch. The named arguments have a row for each."""

    def vary(given: Arguments, random: Random) -> FollowUp | None:
        tokens = len(given[per_token[0]])
        if tokens < 2:
            return None
        token = pick_below(tokens, random)
        alone = {name: given[name][token : token + 1] for name in per_token}
        return FollowUp([given | alone], part=lambda number, result: result[token : token + 1])

    return Law("alone", "its token is run without the others", vary, varies=["T"])
