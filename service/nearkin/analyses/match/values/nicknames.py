"""Spells out English nicknames that the engine would not see in the full name, as it sees Ben in Benjamin."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.values.texts import changed
from nearkin.formats.json_text import TEXT

_BY_FULL_NAME = """
    abigail:abby alexander:sasha,xander amanda:mandy andrew:andy,drew anthony:tony barbara:babs catherine:cathy
    charles:charlie,chuck christina:tina cynthia:cindy daniel:danny david:dave,davy deborah:debbie donald:donnie
    dorothy:dot,dottie edward:eddie,ned,ted elizabeth:beth,betsy,betty,liz,lizzie eugene:gene frederick:freddie
    gerald:gerry,jerry harold:hal henry:hank jacob:jake james:jim,jimmy jennifer:jenny john:jack,johnny joseph:joe,joey
    judith:judy katherine:kate,kathy,katie kenneth:kenny lawrence:larry leonard:lenny margaret:maggie,meg,peggy
    michael:mick,mickey,mike nicholas:nick patricia:patty,trish patrick:paddy rebecca:becky richard:dick,rick,ricky
    robert:bob,bobby,robbie ronald:ronnie sandra:sandy stephen:steve susan:sue,susie terence:terry thomas:tom,tommy
    timothy:timmy victoria:vicky virginia:ginny william:bill,billy,willie zachary:zack
"""
_NICKNAMES = {short: full for full, shorts in re.findall(r"(\w+):(\S+)", _BY_FULL_NAME) for short in shorts.split(",")}
_SHORT, _FULL = pa.array(list(_NICKNAMES), TEXT), pa.array(list(_NICKNAMES.values()), TEXT)


def without_nicknames(names: pa.Array) -> pa.Array:
    """Looks only at a name's first word, since Bill and Drew are surnames too."""
    firsts = pc.list_element(pc.split_pattern(names, " ", max_splits=1), 0)
    full = _FULL.take(pc.index_in(pc.ascii_lower(firsts), _SHORT))

    def spelled_out(some: pa.Array) -> pa.Array:
        rests = pc.replace_substring_regex(some, "^[^ ]+", "")
        return pc.binary_join_element_wise(full.drop_null(), rests, pa.scalar("", TEXT))

    return changed(names, np.asarray(full.is_valid()), spelled_out)
