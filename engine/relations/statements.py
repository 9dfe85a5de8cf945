"""The derived relation as sentences."""

from collections.abc import Iterable, Iterator, Sequence

from ..base import work_budget
from ..language.definition import Reference
from .derivation import Derivation
from .multisets import Comparison, Entries, columns
from .polynomials import Polynomial
from .printing import equation_text, listed, texts
from .reading import Reading
from .review import tables_of
from .symbols import Origin, Table, choices_of
from .tensors import Symbolic
from .terms import limits_of, padded_axes


def statements(reading: Reading, derivation: Derivation, outputs: set[Reference]) -> list[str]:
    subjects = {table for equation in derivation.equations if equation.subject for table in equation.subject.sources}
    lines = [
        equation_text(polynomial, subject) + _for(_named_in(polynomial, derivation) - subjects)
        for polynomial, subject in _equalities(derivation)
    ]
    for found in reversed(derivation.comparisons):
        compared = {table for entries in (*found.left, *found.right) for table in entries.value.sources}
        lines.append(_comparison_text(found) + _for(compared - subjects))
    for table, value, *_ in derivation.evaluations:
        if table.origin is not Origin.COMMITTED:
            difference = Symbolic.of(table, value.characteristic).formula - value
            lines.append(equation_text(difference, table) + _for(value.sources - subjects))
    for node, table, point in reading.opened:
        if Reference(node) in outputs:
            lines.append(f"{node} is the multilinear extension of {table.name} at {point}" + _for([table]))
    return list(dict.fromkeys(lines))


def _equalities(derivation: Derivation) -> list[tuple[Polynomial, Table | None]]:
    """Each polynomial that is 0, with its subject. The abbreviations come first."""
    abbreviations = [
        (Symbolic.of(table, formula.characteristic).formula - formula, table)
        for formula, table in derivation.abbreviations.items()
    ]
    solved = [(equation.polynomial, equation.subject) for equation in derivation.equations if equation.subject]
    solved.sort(key=lambda pair: max((table.time, table.serial) for table in pair[1].sources))
    others = _shortened([equation.polynomial for equation in derivation.equations if not equation.subject])
    return [*abbreviations, *solved, *((polynomial, None) for polynomial in others)]


def _shortened(polynomials: list[Polynomial]) -> list[Polynomial]:
    """Weights such as `(beta + 1)^2` leave sums of claims. One that stands alone is taken out of the others."""
    polynomials = list(polynomials)
    for position in sorted(range(len(polynomials)), key=lambda position: len(polynomials[position].terms)):
        work_budget.spend(len(polynomials))
        short = polynomials[position]
        if not short or not short.characteristic:
            continue
        term, coefficient = next(iter(short.terms.items()))
        unit = short.divided(coefficient)
        if len({abs(short.signed(c)) for c in short.terms.values()}) == 1:
            polynomials[position] = unit
        for at, other in enumerate(polynomials):
            is_alike = at != position and other.characteristic == unit.characteristic
            if is_alike and unit.terms.keys() <= other.terms.keys():
                polynomials[at] = other - unit.scaled(other.terms[term])
    return [polynomial for polynomial in polynomials if polynomial]


def _named_in(polynomial: Polynomial, derivation: Derivation) -> set[Table]:
    """The prover's tables in it, but for those that only an abbreviation has."""
    symbols = polynomial.symbols.difference(derivation.abbreviations.values())
    return {table for symbol in symbols for table in symbol.sources}


def _for(tables: Iterable[Table]) -> str:
    """Where the prover's tables come from."""
    names: dict[str, list[str]] = {}
    for table in choices_of(tables):
        if table.time > 0:  # else a part was given it
            source = f"behind `{table.node}`" if table.origin is Origin.COMMITTED else "that the prover sent"
            names.setdefault(source, []).append(table.name)
    return ", for " + listed([f"the {listed(own)} {source}" for source, own in names.items()]) if names else ""


def _comparison_text(found: Comparison) -> str:
    rows = columns(entries.value for entries in (*found.left, *found.right))
    for column in range(len(rows[0])):  # from beta + a, the values are -a
        if all(row[column].signed(c) < 0 for row in rows for c in row[column].terms.values()):
            for row in rows:
                row[column] = -row[column]
    sides = [_entries_text(*pair) for pair in zip((*found.left, *found.right), rows, strict=True)]
    left, right = listed(sides[: len(found.left)]), listed(sides[len(found.left) :])
    if found.is_permutation:
        return f"the entries of {left} are a permutation of those of {right}"
    return f"every entry of {left} is among those of {right}"


def _entries_text(entries: Entries, row: Sequence[Polynomial]) -> str:
    limits = [factor for factor in entries.numerator if not isinstance(factor.symbol, Table)]
    written = texts([value.times(limits) for value in row])
    is_one_name = len(written) == 1 and " " not in written[0]
    return written[0] if is_one_name else f"({', '.join(written)})"


def notes(reading: Reading, derivation: Derivation, outputs: set[Reference]) -> Iterator[str]:
    """What a reader might take the statements to say, and they do not."""
    typed = reading.typed
    spoken_of = {table for equation in derivation.equations for table in equation.polynomial.sources}
    spoken_of.update(table for found in derivation.comparisons for table in tables_of(found))
    committed = [table for table in reading.choices if table.origin is Origin.COMMITTED]

    if loose := [name for name, first in typed.statements.sources.items() if first not in typed.statements.homes]:
        names = [typed.definition.spelt(Reference(name)) for name in loose]
        yield f"No commitment holds {listed(names)}: the proof shows only that the prover has some such data."
    if fields := sorted({equation.dtype.name for equation in derivation.equations if equation.dtype.is_field}):
        yield f"The arithmetic is that of {listed(fields)}."
    used = [table for table in committed if table in spoken_of]
    if names := [
        table.name
        for table in used
        if table not in reading.stated and typed.types[reading.choices[table]].dtype.is_integer
    ]:
        yield f"Nothing shows that the entries of {listed(names)} are integers of the declared type."
    with_padding = _summed_with_padding(derivation) - reading.stated  # whose padding a statement shows to be zero
    if names := [table.name for table in used if table in with_padding]:
        yield f"The sums include the padding of {listed(names)} up to a power of two, which the prover chooses."
    published = {name for name, _ in outputs}
    if nodes := list(dict.fromkeys(f"`{table.node}`" for table in used if table.node not in published)):
        yield f"No output binds {listed(nodes)}: the proof shows only that the prover has some such data."
    mentioned = spoken_of | reading.stated | {opened.table for opened in reading.opened}
    if names := [table.name for table in committed if table not in mentioned]:
        yield f"The prover is bound to {listed(names)}, of which nothing more is shown."


def _summed_with_padding(derivation: Derivation) -> set[object]:
    found: set[object] = set()
    for polynomial in (*derivation.abbreviations, *(equation.polynomial for equation in derivation.equations)):
        for term in polynomial.terms:
            limits = limits_of(term.factors)
            for factor in term.factors:
                unlimited = (bits for bits, limit in padded_axes(factor) if limits.get(bits, limit + 1) > limit)
                if any(bit < 0 for bits in unlimited for bit in bits):
                    found.add(factor.symbol)
    for comparison in derivation.comparisons:
        for entries in (*comparison.left, *comparison.right):
            if not limits_of(entries.numerator):
                found.update(factor.symbol for factor in entries.value.factors if padded_axes(factor))
    return found
