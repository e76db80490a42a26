"""Masks passwords and tokens. Jobs mask before they write to the spool, and the collector masks all that it
reads.

A value is masked on a hint, such as the name `password`. An id changes only where it has a credential's syntax.
Text without a secret comes back unchanged, and masking twice is the same as masking once.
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
