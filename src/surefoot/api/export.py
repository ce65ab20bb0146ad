"""A policy in a form that runs without Surefoot."""

from pathlib import Path

from surefoot.core.files import PathLike, check_output, replacing
from surefoot.core.validation import SurefootError
from surefoot.policy import Policy, load
from surefoot.policy.export.sql import as_sql


def export(policy: Policy | PathLike, output: PathLike) -> None:
    """Write `policy` as an ONNX model or as a SQL expression, by the suffix of `output`.

    Its encoding of the columns and its forbidden actions are inside, and it gives the advice that `act` does.
    What cannot be written so is refused. ONNX needs the `onnx` extra.
    """
    if (suffix := Path(output).suffix.lower()) not in (".onnx", ".sql"):
        raise SurefootError(f"{output}: an export's name must end in .onnx or .sql")
    inputs = policy.metadata.sources if isinstance(policy, Policy) else (policy,)
    check_output(output, inputs)
    policy = policy if isinstance(policy, Policy) else load(policy)
    if suffix == ".onnx":
        from surefoot.policy.export.onnx import as_onnx

        content = as_onnx(policy)
    else:
        content = f"{as_sql(policy)}\n".encode()
    with replacing(output, inputs) as scratch:
        scratch.write_bytes(content)
