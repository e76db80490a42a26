"""Masks passwords and tokens. Jobs apply it before the spool, and the collector to all that it reads.

Values are masked on a guess, such as a name like `password`. Ids change only where they have a credential's
syntax. Whatever holds no secret comes back unchanged, and masking twice changes nothing more.
"""

from provtrace.schema.masking.credentials import mask_id, stored_spellings
from provtrace.schema.masking.documents import mask, mask_message, mask_rejected
from provtrace.schema.masking.environment import mask_known, mask_url
from provtrace.schema.masking.names import MASK, Exempt

__all__ = [
    "MASK",
    "Exempt",
    "mask",
    "mask_id",
    "mask_known",
    "mask_message",
    "mask_rejected",
    "mask_url",
    "stored_spellings",
]
