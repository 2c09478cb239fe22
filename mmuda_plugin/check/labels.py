"""What both modalities check: the classes, and files that the data sets share."""

import itertools
from collections.abc import Mapping

from mmengine.config import Config

from .charts import class_chart
from .findings import Findings, counted
from .reading import Part

_MAX_IGNORED = 0.5


def check_classes(findings: Findings, cfg: Config, parts: Mapping[str, Part]) -> None:
    """Compare the class lists with each other and with the head, and draw the shares."""
    if (source := parts.get('source')) is None:
        return
    for part in parts.values():
        if part.classes != source.classes:
            findings.add_problem(
                'config',
                f'The source has the classes {source.classes}, but the {part.name} set has '
                f'{part.classes}. Give both data sets the same classes.',
            )
    head = cfg.model.get('student', {}).get('decode_head', {})
    outputs = head.get('num_classes') if isinstance(head, dict) else None
    if outputs not in (None, count := len(source.classes)):
        findings.add_problem(
            'config',
            f'The source has {count} classes, but the head has {outputs}. Set '
            f'model.student.decode_head.num_classes={count}.',
        )
    shares = {}
    for name in 'source', 'target':
        if (each := parts.get(name)) and each.classes == source.classes and each.counts[:-1].any():
            shares[name] = each.counts[:-1] / each.counts[:-1].sum()
    if shares:
        findings.add_picture('classes', class_chart(source.classes, shares))
    findings.figures['class_shares'] = {
        name: dict(zip(source.classes, values.tolist(), strict=True))
        for name, values in shares.items()
    }
    if not source.counts.any():
        return
    if absent := [name for name, n in zip(source.classes, source.counts, strict=False) if not n]:
        findings.warnings.append(
            f'The source has no label of {", ".join(absent)}, so the model cannot learn '
            f'{"it" if len(absent) == 1 else "them"}. Mend the class map, or add such files.'
        )
    if (ignored := source.counts[-1] / max(source.counts.sum(), 1)) > _MAX_IGNORED:
        findings.warnings.append(
            f"{ignored:.0%} of the source's labels are ignored. Unless they are meant to be "
            'sparse, check the ids in the class map.'
        )


def check_repeats(findings: Findings, parts: Mapping[str, Part], noun: str) -> None:
    """Warn of blank samples, and of those that are in two data sets, by path or by content."""
    for part in parts.values():
        if part.blank:
            findings.warnings.append(
                f'The {part.name} set has {counted(len(part.blank), f"blank {noun}")}, such as '
                f'{part.blank[0]}. Remove or replace each.'
            )
    for first, second in itertools.combinations(parts.values(), 2):
        if first.name == 'source':
            effect = (
                'which hides the domain gap' if second.name == 'target' else 'so scores flatter'
            )
        elif first.name == 'target' and second.dataset.labelled:
            effect = 'so scores are for files that training has seen, though without labels'
        else:
            continue
        if shared := {a: second.marks[k] for k, a in first.marks.items() if k in second.marks}:
            one, other = next(iter(shared.items()))
            findings.warnings.append(
                f'The {first.name} and {second.name} sets share {counted(len(shared), noun)}, '
                f'{effect}: {one}{"" if one == other else f" and {other}"}, for one. Keep each '
                'file in one set.'
            )
