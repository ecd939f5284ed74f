"""The file format of saved results: NumPy's zip of plain arrays, with a JSON description.

It holds an analysis's inputs and outputs. The field names of the records listed here are the
format: changing one needs a new version, and a migration of the older ones.
"""

import json
import os
import shutil
from pathlib import Path
from typing import IO, Any, NamedTuple
from uuid import uuid4

import numpy as np

from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.dependence.base import KINDS
from statsmodels_zeta.inadequacy.estimators.distribution import ScoreCurve
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.snapshot import Context, Inputs, Reading
from statsmodels_zeta.inadequacy.storage import version1
from statsmodels_zeta.inadequacy.storage.encoding import decode, encode

FORMAT, VERSION = "statsmodels_zeta.ZetaResults", 2
File = str | os.PathLike[str] | IO[bytes]

_RECORDS: dict[str, Any] = {
    r.__name__: r for r in (Inputs, Covariate, Options, Reading, Estimate, ScoreCurve)
}


class Parts(NamedTuple):
    """All that results are made of."""

    inputs: Inputs
    options: Options
    reading: Reading
    estimate: Estimate


def save_parts(file: File, parts: Parts) -> None:
    """Write ``parts``. A path is replaced only once the new file is whole."""
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "parts": encode(tuple(parts), arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    if not isinstance(file, str | os.PathLike):
        np.savez(file, **arrays)
        return
    path = Path(file).resolve()
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            np.savez(stream, **arrays)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load_parts(file: File) -> Parts:
    """Read what :func:`save_parts` wrote, in this version or an earlier one."""
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as stream:
            return load_parts(stream)
    if not hasattr(file, "read"):
        raise TypeError(f"fname must be a path or a binary file, received {type(file).__name__}")
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] != FORMAT:
                raise KeyError(header["format"])
            if header["version"] <= VERSION:
                return _checked(_parts(header, arrays))
    # Damage surfaces as nearly any error, from zipfile, zlib, NumPy's header parser or json.
    except Exception as error:
        raise ValueError(
            "the file is damaged, or was not written by ZetaResults.save; save the results again"
        ) from error
    raise ValueError(
        f"the file has format version {header['version']}, and this release reads up to "
        f"{VERSION}; upgrade statsmodels_zeta"
    )


def _parts(header: dict[str, Any], arrays: Any) -> Parts:
    if header["version"] == 1:
        return Parts(
            *version1.migrate(*decode(header["parts"], arrays, _RECORDS | KINDS | version1.RECORDS))
        )
    return Parts(*decode(header["parts"], arrays, _RECORDS | KINDS))


def _checked(parts: Parts) -> Parts:
    """Refuse parts that do not belong together, before they can fail in some later call."""
    inputs, _, reading, estimate = parts
    fit, curve = reading.sample(inputs.question(Context())).fit, estimate.curve
    by_row = [fit.fitted, fit.jacobian, fit.rows.labels, estimate.misfit, estimate.influence]
    by_row += [estimate.dependence.blocks(), *(c.values for c in fit.covariates)]
    if {len(values) for values in by_row} != {
        fit.nobs
    } or curve.indices.shape != curve.scores.shape:
        raise ValueError("the arrays differ in length")
    return parts
