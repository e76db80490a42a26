"""A quick test that lets most text skip masking. Anything that a masking rule can match contains one of these
hints.
"""

import re

# Each word is looked for from its rarest letter on, which makes the search twice as quick.
_HINTS = re.compile(
    rb"""
      k(?: en(?<=token) | ey(?<!\{key) | ie(?<=cookie) | ia(?<=akia) | [-_](?<=[sr]k.) )
    | p(?: ass | w | lus(?<=sqlplus) | at[-_] | m_(?<=npm_) )       # pwd, glpat-, github_pat_
    | cre(?: t | dential ) | uth(?<=auth)(?!ors?\b) | wt(?<=jwt)    # secret
    | g(?: =(?<=sig=) | nature | h._ )                              # signature, ghp_
    | b(?: earer | y(?<=identified[ ]by) )
    | hf_ | yj(?<=eyj) | xox | za(?<=aiza)
    | @                                                             # user:password@host
    | -(?<![a-z0-9]-)[abkpuw]                                       # an option such as -p
    | \\(?: u00[0-7] | [bfnrt]- )                                   # any of these, behind an escape of JSON
    """,
    re.VERBOSE,
)
_LOWER_CASE = bytes(range(256)).lower()


def may_hold_secret(text: str | bytes) -> bool:
    data = text if isinstance(text, bytes) else text.encode(errors="replace")
    return _HINTS.search(data.translate(_LOWER_CASE, b'"')) is not None  # quotes are a fifth of JSON
