"""Opening a saved policy of any kind."""

import zipfile

from surefoot.core.files import PathLike
from surefoot.core.validation import SurefootError
from surefoot.policy.base import Policy
from surefoot.policy.budgeted import MixedPolicy, PricedPolicy
from surefoot.policy.file.archive import read_archive
from surefoot.policy.fitted import EpsilonGreedyPolicy, FittedPolicy
from surefoot.policy.metadata import PolicyMetadata
from surefoot.policy.tabular import TabularPolicy
from surefoot.policy.tree import TreePolicy

KINDS: tuple[type[Policy], ...] = (
    TabularPolicy,
    FittedPolicy,
    TreePolicy,
    EpsilonGreedyPolicy,
    PricedPolicy,
    MixedPolicy,
)
_DAMAGE = zipfile.BadZipFile, ValueError, LookupError, TypeError, AttributeError, EOFError, RuntimeError


def load(path: PathLike) -> Policy:
    """Open a file that `policy.save` wrote."""
    try:
        header, arrays = read_archive(path)
        kind = {kind.kind: kind for kind in KINDS}[header["kind"]]
        return kind.unpack(PolicyMetadata.unpack(header["origin"], arrays), header["policy"], arrays)
    except SurefootError:
        raise
    except OSError as error:
        raise SurefootError(f"{path}: cannot read the policy: {error.strerror}") from error
    except _DAMAGE as error:
        raise SurefootError(f"{path} is not a Surefoot policy, or is damaged ({error})") from error
