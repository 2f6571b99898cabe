"""Spells out English nicknames that the engine would not see in the full name, as it sees Ben in Benjamin."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.fields.texts import changed
from nearkin.formats.json_text import TEXT

_NICKNAMES = {
    nickname: line.split()[0]
    for line in ["abigail abby", " alexander sasha xander", " andrew andy drew", " anthony tony", " barbara babs", " catherine cathy", "\n    charles charlie chuck", " christina tina", " cynthia cindy", " daniel danny", " david dave davy", " deborah debbie", " donald donnie", "\n    dorothy dot dottie", " edward eddie ned ted", " elizabeth beth betsy betty liz lizzie", " eugene gene", " frederick freddie", "\n    gerald gerry jerry", " harold hal", " henry hank", " jacob jake", " james jim jimmy", " jennifer jenny", " john jack johnny", "\n    joseph joe joey", " judith judy", " katherine kate kathy katie", " kenneth kenny", " lawrence larry", " leonard lenny", "\n    margaret maggie meg peggy", " amanda mandy", " michael mick mickey mike", " nicholas nick", " patricia patty trish", "\n    patrick paddy", " rebecca becky", " richard dick rick ricky", " robert bob bobby robbie", " ronald ronnie", " sandra sandy", "\n    stephen steve", " susan sue susie", " terence terry", " thomas tom tommy", " timothy timmy", " victoria vicky", " virginia ginny", "\n    william bill billy willie", " zachary zack"]
    for nickname in line.split()[1:]
}
_SHORT, _FULL = pa.array(list(_NICKNAMES), TEXT), pa.array(list(_NICKNAMES.values()), TEXT)


def without_nicknames(names: pa.Array) -> pa.Array:
    """Looks only at a name's first word, since Bill and Drew are surnames too."""
    firsts = pc.list_element(pc.split_pattern(names, " ", max_splits=1), 0)
    full = _FULL.take(pc.index_in(pc.ascii_lower(firsts), _SHORT))

    def spelled_out(some: pa.Array) -> pa.Array:
        rests = pc.replace_substring_regex(some, "^[^ ]+", "")
        return pc.binary_join_element_wise(full.drop_null(), rests, pa.scalar("", TEXT))

    return changed(names, np.asarray(full.is_valid()), spelled_out)
