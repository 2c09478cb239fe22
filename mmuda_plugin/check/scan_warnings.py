"""What differs between two LiDAR domains in a way that adaptation is not for."""

from collections.abc import Iterator, Mapping

from .scan_figures import Domain

_MAX_HEIGHT_GAP = 0.3
_MAX_INTENSITY_RATIO = 3


def gap_warnings(domains: Mapping[str, Domain], uses_intensity: bool) -> Iterator[str]:
    source, target = domains['source'], domains['target']
    own, other = source.sensor.height, target.sensor.height
    if own is not None and other is not None and abs(own - other) > _MAX_HEIGHT_GAP:
        yield (
            f"The source's sensor is {own:.2f} m over the ground and the target's {other:.2f} m, "
            'so the same z means another height. To make the grounds meet, shift one side in z, '
            "as a ScanFolder's `origin` does. That blurs its beams, so compare both ways."
        )
    spans = source.intensity_span, target.intensity_span
    small, large = sorted(high - low for low, high in spans)
    if uses_intensity and large > _MAX_INTENSITY_RATIO * small:
        yield (
            'Intensity spans {:.3g} to {:.3g} in the source, but {:.3g} to {:.3g} in the target, '
            "and the model takes it as an input. Set a ScanFolder's `intensity_max`, or take it "
            'out of model.student.data_preprocessor.features.'
        ).format(*spans[0], *spans[1])
