import numpy as np

from mmuda_plugin import pictures
from mmuda_plugin.lidar.pictures import Window, top_view

RED, GREEN, WHITE = (255, 0, 0), (0, 255, 0), (255, 255, 255)


def test_labels_of_no_class_are_black_and_never_wrong():
    truth, predicted = np.array([0, 1, 255, -1]), np.array([0, 0, 0, 0])
    assert pictures.label_colours(truth, [RED, GREEN]).tolist() == [
        [*RED], [*GREEN], [0, 0, 0], [0, 0, 0]
    ]  # fmt: skip
    right, wrong, *unscored = pictures.error_colours(predicted, truth, 2).astype(int)
    assert right.mean() - wrong.mean() > 100 and (np.array(unscored) == 255).all()


def test_depth_goes_from_red_to_blue_and_is_black_where_unknown():
    near, far, *unknown = pictures.depth_colours(np.array([4, 50, 0, np.nan, np.inf]))
    assert near.argmax() == 0 and far.argmax() == 2 and not np.any(unknown)


def test_top_view_shows_the_highest_point_with_y_up():
    points = np.array([[1, 2, 5], [1, 2, 0], [np.nan, 0, 0], [0, 0, 0], [99, 0, 0]], np.float32)
    view = top_view(points, np.array([RED, *[GREEN] * 4]), Window(0, 0, 8), width=80)
    expected = np.full((60, 80, 3), WHITE)
    expected[10:12, 50:52] = RED
    assert np.array_equal(view, expected)
    assert (top_view(points[:0], np.zeros((0, 3))) == 255).all()


def test_names_are_not_formulas():
    names = ['$x$', r'$\nonsense$', r'a\$b$', '_hidden']
    figure = pictures.sheet([{names[1]: np.zeros((2, 3, 3))}], dict.fromkeys(names, RED))
    pictures.render(figure)
    drawn = [text._preprocess_math(text.get_text()) for text in figure.legends[0].get_texts()]
    assert drawn == [(name, False) for name in names]
