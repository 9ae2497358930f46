"""The options of `unmix`, each declared once: its signature, docstring, flags and checks come from here."""

import dataclasses
import inspect
import math
import shlex
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Concatenate, ParamSpec, TypeVar

from unicone._core.errors import InputError
from unicone.pipeline import kinds
from unicone.pipeline.kinds import IN_MEMORY, Kind

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _option(kind: Kind, metavar: str, help: str, *, default: Any = None, needs: str = "") -> Any:
    """`needs` names the option without which this one means nothing."""
    return dataclasses.field(
        default=default, metadata={"kind": kind, "metavar": metavar, "help": help, "needs": needs}
    )


def _flag(help: str, *, default: bool | None = False, needs: str = "") -> Any:
    return _option(kinds.FLAG, "", help, default=default, needs=needs)


@dataclass(frozen=True, kw_only=True)
class Job:
    """What to find"""

    rank: int | str | None = _option(
        kinds.whole_or_auto(1),
        "N|auto",
        "The number of components. Any from `library` are among them, and come first.",
    )
    library: Any = _option(
        kinds.INPUT, "FILE", "Known components. They are resampled to the data's bands, or joined by label."
    )
    method: str | None = _option(
        kinds.TEXT,
        "NAME",
        "With `rank`: auto (the default), minvol, spa, snpa, vca, sspa, svca or ssnmf. With `library` and a "
        "sparsity limit: exact (the default), homotopy, nnomp or nnols.",
    )
    target_error: float | None = _option(
        kinds.FRACTION,
        "E",
        "A relative error (0.05 is 5%). With `rank`, minimum volume shrinks W as far as it allows. With "
        "`library`, the fewest nonzeros that reach it are used.",
    )
    penalty: float | None = _option(kinds.NUMBER, "P", "A fixed weight for minimum volume.", needs="rank")
    noise: Any = _option(
        kinds.NUMBER_OR_INPUT,
        "SD|FILE|counts",
        "The noise's standard deviation in the data's units: a number, one for each band, or one for each "
        "entry, laid out as the data. Or counts, for counted events. The default estimates it.",
    )
    sum_to_one: bool = _flag("Each sample's abundances sum to one. A library must be in the data's units.")


@dataclass(frozen=True, kw_only=True)
class LibraryUse:
    """Using a library"""

    shortlist: bool = _flag(
        "Choose the components that occur from all the samples together. Without it, each sample is fitted "
        "alone against the whole library.",
        default=True,
        needs="library",
    )
    classes: Any = _option(
        kinds.INPUT,
        "COLUMN",
        "A class for each component, to sum the cover by: a column of the library's table or of the table "
        "beside it or, in Python, a sequence.",
        needs="library",
    )
    spatial: bool = _flag("Let like neighbours in an image share evidence.", needs="library")
    library_scale: float | None = _option(
        kinds.POSITIVE, "FACTOR", "Multiplies the library.", needs="library"
    )
    name_from: Any = _option(
        kinds.INPUT, "FILE", "A library to name the found components after. It changes no fit.", needs="rank"
    )


@dataclass(frozen=True, kw_only=True)
class Sparsity:
    """Sparsity"""

    max_per_pixel: int | None = _option(kinds.whole(1), "K", "The most components in any one sample.")
    mean_per_pixel: float | None = _option(
        kinds.POSITIVE, "K", "The most components in the average sample: a budget that they share optimally."
    )
    budget: int | str | None = _option(
        kinds.whole_or_auto(0), "N|auto", "The most nonzeros in all. auto keeps what can be told from noise."
    )
    selection: str = _option(
        kinds.one_of("exact", "greedy"), "RULE", "How to share a budget: exact or greedy.", default="exact"
    )
    l1: float = _option(
        kinds.NUMBER, "WEIGHT", "A penalty on the sum of the abundances, in place of a limit.", default=0.0
    )
    refit: bool = _flag("Refit the found components under the sparsity limit.", needs="rank")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Reading the data"""

    mask: Any = _option(kinds.INPUT, "FILE", "Nonzero at the pixels to use, over the whole image.")
    window: Sequence[int] | None = _option(
        kinds.WINDOW,
        "ROW,COL,HEIGHT,WIDTH",
        "Part of the image: first row and column (counting from 0), height and width.",
    )
    ignore: Sequence[Sequence[float]] = _option(
        kinds.RANGES, "LOW-HIGH", "Ranges of wavelengths to leave out, in nm.", default=()
    )
    orientation: str | None = _option(
        kinds.TEXT,
        "WHERE",
        "Where a table's samples are (columns or rows), or a cube's bands (bands-first or bands-last), when "
        "the file leaves it open.",
    )
    wavelengths: Any = _option(
        kinds.INPUT, "FILE", "One for each band, in nm or micrometres, for data that has none."
    )
    header: bool | None = _flag("Whether a table's first row of numbers is its header.", default=None)
    label_columns: int | None = _option(kinds.whole(0), "N", "How many leading columns are labels, not data.")


@dataclass(frozen=True, kw_only=True)
class LibraryReading:
    """Reading the library"""

    library_orientation: str | None = _option(kinds.TEXT, "WHERE", "As `orientation`, for the components.")
    library_wavelengths: Any = _option(kinds.INPUT, "FILE", "As `wavelengths`.")
    library_header: bool | None = _flag("As `header`.", default=None)
    library_label_columns: int | None = _option(kinds.whole(0), "N", "As `label_columns`.")


@dataclass(frozen=True, kw_only=True)
class Running:
    """Running"""

    time_limit: float | None = _option(
        kinds.NUMBER, "SECONDS", "Seconds for the sparse search (no limit), and again for the proof (60)."
    )
    node_limit: int | None = _option(kinds.whole(0), "N", "Branch-and-bound nodes for each sample.")
    seed: int = _option(kinds.whole(0), "N", "Seeds the random starts.", default=0)
    scheduler: Any = _option(
        kinds.CLUSTER, "ADDRESS", "A Dask cluster to run on. A Dask array uses the current client by itself."
    )
    n_jobs: int | None = _option(kinds.THREADS, "N", "Threads. The default is every core.")


#: Each group's docstring is its heading in `--help`.
GROUPS = (Job, LibraryUse, Sparsity, Reading, LibraryReading, Running)


@dataclass(frozen=True, kw_only=True)
class Options(Running, LibraryReading, Reading, Sparsity, LibraryUse, Job):
    """Every group at once. A dataclass lists the fields of its last base first."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Settings(Options):
    """What repeats a run. Each field is the `unmix` argument of the same name; `source` names X."""

    source: str

    def __post_init__(self) -> None:
        for field in dataclasses.fields(Options):
            if (value := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, field.metadata["kind"].check(field.name, value))
        self._require_one_job()
        self._require_one_sparsity_rule()

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{name}={value!r}' for name, value in self.chosen().items())})"

    @property
    def blind(self) -> bool:
        return self.rank is not None

    @property
    def sparse_method(self) -> str:
        return "exact" if self.blind or self.method is None else self.method

    @property
    def sparse_target(self) -> float | None:
        """A blind run's target error steers W, and a library run's the budget."""
        return None if self.blind else self.target_error

    @property
    def budgeted(self) -> bool:
        """Whether the samples compete for nonzeros, so that no tile can be solved alone."""
        return any(rule is not None for rule in (self.mean_per_pixel, self.budget, self.sparse_target))

    @property
    def sparse(self) -> bool:
        return self.budgeted or self.max_per_pixel is not None

    def reading(self, prefix: str = "") -> dict[str, Any]:
        """The options that settle how a file is read: the data's or, with "library_", the library's."""
        names = [field.name.removeprefix("library_") for field in dataclasses.fields(LibraryReading)]
        return {name: getattr(self, prefix + name) for name in names}

    def budget_for(self, pixels: int) -> int | str | None:
        if self.mean_per_pixel is None:
            return self.budget
        # In decimal, as it was typed: the double nearest 2.3, times 100, is below 230.
        return math.floor(Fraction(repr(self.mean_per_pixel)) * pixels)

    def chosen(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        return {"source": self.source} | {field.name: value for field, value in self._given()}

    def recorded(self) -> "Settings":
        """These settings as a result keeps them: with the names of the inputs, and none of their data."""
        kept = {field.name: field.metadata["kind"].keep(value) for field, value in self._given()}
        return Settings(source=self.source, **kept)

    def files(self) -> list[str]:
        """The inputs that may be paths."""
        named = [value for field, value in self.recorded()._given() if field.metadata["kind"].reads_file]
        return [name for name in (self.source, *named) if isinstance(name, str)]

    def command(self) -> str | None:
        """The shell command that repeats the run, or None if an input was not a file."""
        if IN_MEMORY in self.files():
            return None
        words = ["unicone", "unmix", f"./{self.source}" if self.source.startswith("-") else self.source]
        for field, value in self._given():
            if isinstance(value, bool):
                words.append(flag(field.name, value))
            else:
                words += [
                    word for text in field.metadata["kind"].words(value) for word in (flag(field.name), text)
                ]
        return shlex.join([*words, "--out", "NEW_FOLDER"])

    def call(self) -> str:
        """The Python call that repeats the run. An input that was in memory appears as a variable."""
        given = [(field.name, value) for field, value in self.recorded()._given()]
        options = [f"{name}={name if value == IN_MEMORY else repr(value)}" for name, value in given]
        return (
            f"unicone.unmix({', '.join(['X' if self.source == IN_MEMORY else repr(self.source), *options])})"
        )

    def _given(self) -> list[tuple[dataclasses.Field[Any], Any]]:
        values = [(field, getattr(self, field.name)) for field in dataclasses.fields(Options)]
        return [
            (f, value)
            for f, value in values
            if value is not None and (f.default is None or value != f.default)
        ]

    def _require_one_job(self) -> None:
        if self.rank is None and self.library is None:
            raise InputError("give either a rank (a number, or auto) to find the components, or a library")
        for field, _ in self._given():
            if (needed := field.metadata["needs"]) and getattr(self, needed) is None:
                raise InputError(f"`{field.name}` needs a {needed}")
            if self.blind and field.name in ("shortlist", "spatial", "classes"):
                raise InputError(f"`{field.name}` needs a library and no rank")
            if hasattr(LibraryReading, field.name) and self.library is None and self.name_from is None:
                raise InputError(f"`{field.name}` needs a library")

    def _require_one_sparsity_rule(self) -> None:
        rules = {
            "`mean_per_pixel`": self.mean_per_pixel,
            "`budget`": self.budget,
            "`target_error`": self.sparse_target,
        }
        given = [name for name, value in rules.items() if value is not None]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each set the budget: give only one")
        if self.l1 and self.sparse:
            raise InputError("`l1` is an alternative to a limit on the nonzeros: give only one")
        if self.selection != "exact" and not self.budgeted:
            raise InputError("`selection` says how to spend a budget: give one too")
        if self.refit and self.library is not None:
            raise InputError("`refit` would move the known components: drop it, or the library")
        if not self.sparse and (self.refit or self.sparse_method != "exact"):
            option = "`refit`" if self.refit else f"`method={self.method!r}` with a library"
            raise InputError(
                f"{option} needs a sparsity limit: `max_per_pixel`, `mean_per_pixel` or `budget`"
            )


def flag(name: str, on: bool = True) -> str:
    return ("--" if on else "--no-") + name.replace("_", "-")


def taking(
    record: Callable[Arguments, Options],
) -> Callable[[Callable[..., Result]], Callable[Concatenate[Any, Arguments], Result]]:
    """Shows `function(X, **options)` with the record's fields: to type checkers, `inspect` and `help`."""

    def decorate(function: Any) -> Any:
        own = inspect.signature(function)
        function.__signature__ = own.replace(
            parameters=[own.parameters["X"], *inspect.signature(record).parameters.values()]
        )
        entries = [
            f"{field.name} : {field.metadata['kind'].described}, "
            + ("optional\n" if field.default in (None, ()) else f"default {field.default!r}\n")
            + textwrap.fill(field.metadata["help"], 100, initial_indent="    ", subsequent_indent="    ")
            for field in dataclasses.fields(Options)
        ]
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("**options", "\n".join(entries))
        return function

    return decorate
