import pytest
import torch
from torch import nn

from mmuda_plugin.errors import InputError
from mmuda_plugin.uda import Teacher


def network():
    return nn.Sequential(nn.Linear(1, 1), nn.BatchNorm1d(1), nn.Dropout())


def fill(module, value):
    for tensor in module.state_dict().values():
        tensor.fill_(value)


def test_average_ramps_up_to_the_decay():
    student, extensions = network(), {'part': nn.Linear(1, 1)}
    for module in student, extensions['part']:
        fill(module, 0)
    teacher = Teacher(student, extensions, ema_decay=0.7)
    for module in student, extensions['part']:
        fill(module, 6)
    # The teacher keeps 1/2, then 2/3, then 0.7 of its distance.
    for expected in 3, 4, 4.6:
        teacher.update(student, extensions)
        norm = teacher.segmentor[1]
        for tensor in norm.weight, norm.running_var, teacher.extensions['part'].bias:
            assert tensor.item() == pytest.approx(expected)
    assert norm.num_batches_tracked == 0


def test_update_count_is_saved():
    student = network()
    teacher, restored = Teacher(student, {}), Teacher(student, {})
    teacher.update(student, {})
    restored.load_state_dict(teacher.state_dict())
    assert restored.updates == 1


@pytest.mark.parametrize('policy, batch_statistics', [('averaged', False), ('batch', True)])
def test_mode_is_held(policy, batch_statistics):
    teacher = Teacher(network(), {}, batch_norm=policy)
    nn.Sequential(teacher).train()
    assert [layer.training for layer in teacher.segmentor] == [False, batch_statistics, False]
    assert not teacher.segmentor(torch.randn(4, 1)).requires_grad


def test_decay_is_checked():
    with pytest.raises(InputError, match='ema_decay'):
        Teacher(network(), {}, ema_decay=99)


def test_updates_at_an_interval():
    student = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(student.weight)
    teacher, seen = Teacher(student, {}, ema_decay=0.5, interval=2), []
    torch.nn.init.ones_(student.weight)
    for _ in range(4):
        teacher.update(student, {})
        seen.append(teacher.segmentor.weight.item())
    assert seen == [0, 0.5, 0.5, 0.75]
