"""`make test-checks`: takes each of the verifier's checks out of the source in turn, and sees a test fail."""

from . import circuits, hiding, listed, models, r1cs, shipped, small, statements, version_2

REMOVALS = listed.REMOVALS | version_2.REMOVALS | small.REMOVALS | statements.REMOVALS | circuits.REMOVALS
REMOVALS |= r1cs.REMOVALS
REMOVALS |= hiding.REMOVALS
REMOVALS |= models.REMOVALS
REMOVALS |= shipped.REMOVALS
