"""Folders of one's own, in the layouts and formats that people have; ACDC and Dark Zurich."""

import json
import shutil

import cv2
import numpy as np
import pytest
from image_folders import write_adverse
from image_helpers import VOID, save, scene
from PIL import Image, ImageOps

from mmuda_plugin.errors import InputError
from mmuda_plugin.image.data import ACDC, Cityscapes, DarkZurich, ImageFolder, ImageIoU, files
from mmuda_plugin.image.data.cameras import intrinsics_for
from mmuda_plugin.image.data.masks import mask_values

IMAGE, CLASSES, _ = scene(0)
LABELS = (CLASSES % 3).astype(np.uint8)
IDS = np.array([5, 1, 200], np.uint8)[LABELS]
COLOURS = np.array([[10, 200, 30], [0, 0, 250], [255, 128, 0]], np.uint8)
BY_ID = 'crop: 5\nsoil: 1\nweed: [200, 300]'
BY_COLOUR = "crop: '#0ac81e'\nsoil: '#0000fa'\nweed: '#ff8000'"
BY_BOTH = f'classes: {{crop: 5, soil: 1, weed: 200}}\ncolours: {COLOURS.tolist()}'


def folder(root, class_map=BY_ID, **arguments):
    (root / 'classes.yaml').write_text(class_map)
    return ImageFolder(data_root=root, classes=root / 'classes.yaml', **arguments)


def with_palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(colours).tolist())
    return image


@pytest.mark.parametrize(
    'image, mask, others, arguments',
    [
        ('images/{}.jpg', 'masks/{}.png', ['depth/{}.png'], {}),
        ('a/Images/{}.JPG', 'a/Labels/{}.PNG', ['a/Labels/.{}.png'], {}),
        ('img_dir/train/{}.png', 'ann_dir/train/{}.png', [], {}),
        ('{}.png', '{}_mask.png', ['{}_depth.png'], {}),
        ('{}.jpg', '{}.png', [], {}),
        ('img{}.bmp', 'mask{}.tif', [], {}),
        ('train/{}.png', 'trainannot/{}.png', [], {}),
        ('train/{}.png', 'train_labels/{}_L.png', [], {}),
        ('JPEGImages/{}.jpg', 'SegmentationClass/{}.png', ['SegmentationObject/{}.png'], {}),
        (
            'JPEGImages/{}.jpg',
            'SegmentationClassPNG/{}.png',
            ['SegmentationClass/{}.npy', 'SegmentationClassVisualization/{}.jpg'],
            {},
        ),
        ('images/caf\xe9{}.jpg', 'masks/cafe\u0301{}.png', [], {}),
        ('image_2/{}.png', 'semantic/{}.png', ['semantic_rgb/{}.png', 'instance/{}.png'], {}),
        ('images/10k/val/{}.jpg', 'labels/sem_seg/masks/val/{}.png', [], {}),
        ('rgb/Camera_0/rgb_{}.jpg', 'classSegmentation/Camera_0/classgt_{}.png', [], {}),
        ('seq{}/rgb/0.png', 'seq{}/seg/0.png', [], {}),
        ('seg_01/{}.png', 'masks/{}.png', [], {}),
        ('[é] a/{}.v2.png', '[é] a/{}.v2.mask.npy', [], {}),
        (
            'leftImg8bit/val/ulm/ulm_{}_leftImg8bit.png',
            'gtFine/val/ulm/ulm_{}_gtFine_labelIds.png',
            [f'gtFine/val/ulm/ulm_{{}}_gtFine_{end}.png' for end in ('color', 'instanceIds')],
            {},
        ),
        ('x/{}.png', 'y/{}.png', [], dict(masks='y')),
        ('s{}/x/0.png', 's{}/y/0_b.png', ['s{}/z/0.png'], dict(images='*/x/*', masks='*/y/*')),
    ],
)
def test_layouts(tmp_path, image, mask, others, arguments):
    for number in range(2):
        save(tmp_path / image.format(number), IMAGE)
        save(tmp_path / mask.format(number), np.roll(IDS, 16 * number, 1))
        for other in others:
            save(tmp_path / other.format(number), np.full_like(IDS, 77))
    dataset = folder(tmp_path, **arguments)
    assert len(dataset) == len(folder(tmp_path, labelled=False, **arguments)) == 2
    for number in range(2):
        view = dataset.load(number)
        assert view['img_path'] == str(tmp_path / image.format(number))
        assert np.array_equal(view['gt_seg_map'], np.roll(LABELS, 16 * number, 1))


@pytest.mark.parametrize(
    'content, class_map',
    [
        (np.array([5, 1, 300], np.uint16)[LABELS], BY_ID),
        (np.dstack([IDS] * 3), BY_BOTH),
        (np.dstack([0 * IDS, 0 * IDS, IDS]), BY_ID),
        (with_palette(IDS, np.zeros((256, 3), int)), BY_BOTH),
        (with_palette(2 - LABELS, COLOURS[::-1]), BY_COLOUR),
        (with_palette(np.uint8([1, 5, 0])[LABELS], COLOURS[[2, 0, 0, 0, 0, 1]]), BY_BOTH),
        (Image.fromarray(COLOURS[LABELS]), BY_BOTH),
        (Image.fromarray(COLOURS[LABELS]).convert('RGBA'), BY_COLOUR),
    ],
)
def test_every_kind_of_mask_gives_the_same_classes(tmp_path, content, class_map):
    save(tmp_path / 'a.png', IMAGE)
    save(tmp_path / 'a_mask.png', content)
    dataset = folder(tmp_path, class_map)
    assert np.array_equal(dataset.load(0)['gt_seg_map'], LABELS)
    assert dataset.metainfo['classes'] == ['crop', 'soil', 'weed']
    assert dataset.metainfo['label_ids'] == ([0, 1, 2] if class_map == BY_COLOUR else [5, 1, 200])


def test_an_image_does_not_take_the_mask_of_one_with_a_like_name(tmp_path):
    for name in 'img_1', 'photo_1', '1':
        save(tmp_path / f'images/{name}.jpg', IMAGE)
    save(tmp_path / 'masks/img_1.png', IDS)
    assert [i['name'] for i in folder(tmp_path, drop_unlabelled=True).data_list] == ['images/img_1']

    unchecked = folder(tmp_path, check_files=False)
    assert set(unchecked.missing) == {'images/1', 'images/photo_1'}
    assert np.array_equal(unchecked.load(1)['gt_seg_map'], LABELS)
    with pytest.raises(InputError, match=r'2 of the 3 images .*photo_1.jpg'):
        unchecked.load(2)


def test_colours_are_not_mistaken_for_ids(tmp_path):
    save(tmp_path / 'a.png', IMAGE)
    rider = np.uint8([[0, 0, 0], [255, 0, 0]])[LABELS % 2]
    save(tmp_path / 'a_mask.png', Image.fromarray(rider))
    labels = ImageFolder(data_root=tmp_path, classes='cityscapes').load(0)['gt_seg_map']
    assert np.array_equal(labels, np.where(LABELS % 2, 12, 255))

    car_sky_stray = [[0, 0, 142], [70, 130, 180], [1, 2, 3]]
    save(tmp_path / 'a_mask.png', with_palette(LABELS, car_sky_stray))
    with pytest.raises(InputError, match='#010203'):
        ImageFolder(data_root=tmp_path, classes='cityscapes')


@pytest.mark.parametrize(
    'heading, line',
    [
        ('# label:color_rgb:parts:actions', '{}:{},{},{}::'),
        ('', '{1} {2} {3}\t\t{0}'),
        ('\ufeffname,r,g,b', '"{}", {}, {}, {}'),
        ('Classes 2024', '{};{};{};{};;'),
    ],
)
def test_lists_of_colours(tmp_path, heading, line):
    names = ['crop 1', 'b\xf6den', 'weed']
    rows = [heading, line.format('Void', 0, 0, 0), *map(line.format, names, *COLOURS.T), '']
    (path := tmp_path / 'list.txt').write_bytes('\r\n'.join(rows).encode())
    save(tmp_path / 'a.png', IMAGE)
    save(tmp_path / 'a_mask.png', Image.fromarray(COLOURS[LABELS]))
    dataset = ImageFolder(data_root=tmp_path, classes=path)
    assert dataset.metainfo['classes'] == names
    assert np.array_equal(dataset.load(0)['gt_seg_map'], LABELS)
    for fault in line.format('late', 0, 0, 256), line.format('twin', *COLOURS[0]):
        path.write_bytes('\n'.join([*rows, fault]).encode())
        with pytest.raises(InputError, match=r'list.txt, line 7'):
            ImageFolder(data_root=tmp_path, classes=path)


def test_a_draft_goes_by_colours_when_palettes_disagree(tmp_path):
    first = save(tmp_path / 'a.png', with_palette(LABELS, COLOURS))
    second = save(tmp_path / 'b.png', with_palette(2 - LABELS, COLOURS[::-1]))
    assert mask_values([first]) == {0, 1, 2}
    assert mask_values([first, second]) == set(map(tuple, COLOURS.tolist()))


def test_faults_name_their_file_and_cause(tmp_path):
    save(tmp_path / 'images/a.png', IMAGE)
    mask = save(tmp_path / 'masks/a.png', IDS)
    folder(tmp_path)
    with pytest.raises(InputError, match=r'masks/a.png has the label ids \[200\].*classes.yaml'):
        folder(tmp_path, 'crop: 5\nsoil: 1')
    save(mask, Image.fromarray(COLOURS[LABELS]))
    with pytest.raises(InputError, match=r"masks/a.png has the colours \['#ff8000'\]"):
        folder(tmp_path, BY_COLOUR.rpartition('\n')[0])
    save(mask, IDS)
    save(tmp_path / 'images/b.png', IMAGE)
    with pytest.raises(InputError, match=r'1 of the 2 images .*b.png.*drop_unlabelled'):
        folder(tmp_path)
    assert len(folder(tmp_path, drop_unlabelled=True)) == 1
    save(tmp_path / 'masks/b.jpg', IDS[:, np.arange(-3, 125)])
    with pytest.raises(InputError, match='JPEG blurs'):
        folder(tmp_path)
    save(tmp_path / 'labels/a.png', IDS)
    with pytest.raises(InputError, match=r'Both .* could be the mask'):
        folder(tmp_path)
    with pytest.raises(InputError, match='inside `data_root`'):
        folder(tmp_path, images='../images')


def test_split_lists_and_even_subsets(tmp_path):
    for number in range(10):
        save(tmp_path / f'images/{number}.png', IMAGE[:8, :8])
    (tmp_path / 'val.txt').write_text('7\nimages/2.png masks/2.png\n')

    def names(**arguments):
        return [info['name'][-1] for info in folder(tmp_path, **arguments).data_list]

    assert names(split='val.txt') == ['2', '7']
    assert names(at_most=5) == list('02468')


@pytest.mark.parametrize('orientation', [5, 6, 7, 8])
@pytest.mark.parametrize('upright', [True, False])
def test_maps_follow_a_turned_photograph(tmp_path, orientation, upright):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(100 * LABELS).save(tmp_path / 'a.jpg', exif=exif, quality=100)
    shown = np.rint(np.array(ImageOps.exif_transpose(Image.open(tmp_path / 'a.jpg'))) / 100)
    drawn = shown.astype(int) if upright else LABELS
    save(tmp_path / 'a_mask.png', np.uint8([5, 1, 200])[drawn])
    save(tmp_path / 'a_depth.npy', drawn + 1.0)
    view = folder(tmp_path, depth=True, depth_unit='m').load(0)
    for found in np.rint(view['img'][..., 0] / 100), view['gt_seg_map'], view['depth'] - 1:
        assert np.array_equal(found, shown)


def test_deep_and_transparent_images(tmp_path):
    grey = cv2.normalize(IMAGE[..., 0], None, 0, 255, cv2.NORM_MINMAX)
    for name, content in {
        'full.png': grey.astype(np.uint16) * 257,
        'thermal.png': grey.astype(np.uint16) * 4 + 7000,
        'float.tif': grey.astype(np.float32) / 255,
        'alpha.png': np.dstack([grey] * 3 + [255 - grey]),
    }.items():
        assert np.array_equal(
            files.read_image(save(tmp_path / name, content)), np.dstack([grey] * 3)
        )


@pytest.mark.parametrize(
    'name, content, unit',
    [
        ('depth/a.png', np.full(IDS.shape, 2500, np.uint16), 'mm'),
        ('a_depth.npy', np.full((48, 64), 2.5), 'm'),
        ('depth/a.exr', np.full(IDS.shape, 640, np.float32), 1 / 256),
    ],
)
def test_depth_needs_its_unit(tmp_path, name, content, unit):
    for path, array in {'a.png': IMAGE, 'a_mask.png': IDS, name: content}.items():
        save(tmp_path / path, array)
    assert np.allclose(folder(tmp_path, depth=True, depth_unit=unit).load(0)['depth'], 2.5)
    with pytest.raises(InputError, match="depth_unit must be 'm'"):
        folder(tmp_path, depth=True)


K = [[500.5, 0, 320], [0, 510, 240.25], [0, 0, 1]]
CAMERAS = {
    'a.json': json.dumps({'intrinsic': dict(fx=500.5, fy=510, u0=320, v0=240.25)}, indent='\t'),
    'open3d.json': json.dumps(dict(width=640, intrinsic_matrix=np.ravel(K, 'F').tolist())),
    'rows.JSON': json.dumps(K),
    'ros.yaml': 'image_width: 1280\nimage_height: 960\ncamera_matrix:\n  rows: 3\n  data: '
    '[1001, 0, 640.5, 0, 1020, 481, 0, 0, 1]\nprojection_matrix:\n  data: [9, 0, 9, 0]',
    'topic.yaml': f'K: {np.ravel(K).tolist()}\n---\n',
    'kalibr.yaml': 'cam0:\n  intrinsics: [500.5, 510, 320, 240.25]',
    'numpy.txt': f'Left camera 2\nK = {np.array(K)}',
    'windows.txt': '\ufeff# K\r\n500.5;0;320\r\n\r\n0;510;240.25\r\n0;0;1\r\n',
    'four.txt': '500.5, 510, 320, 240.25',
    'named.txt': 'cx = 320\nCY: 240.25\nfx=500.5, fy=510',
    'header.csv': ',fx,cx,fy,cy,name\n0,500.5,320,510,240.25,left',
    'comment.txt': '# fx cx fy cy\n500.5 320 510 240.25',
}


@pytest.mark.parametrize('name', CAMERAS)
def test_camera_files(tmp_path, name):
    (tmp_path / name).write_bytes(CAMERAS[name].encode())
    assert intrinsics_for(tmp_path / name, 640, 480) == (500.5, 510, 320, 240.25)


def test_cameras_that_opencv_wrote_go_to_their_folders(tmp_path):
    for number in 1, 2:
        save(tmp_path / f'{number}/images/a.png', IMAGE)
        storage = cv2.FileStorage(str(tmp_path / f'{number}/calib.yml'), cv2.FILE_STORAGE_WRITE)
        storage.write('Camera_Matrix', np.array(K) * [[number], [1], [1]])
        storage.release()
    dataset = ImageFolder(data_root=tmp_path, camera='*/calib.yml')
    assert [dataset.load(index)['intrinsics'][0] for index in range(2)] == [500.5, 1001]
    assert ImageFolder(data_root=tmp_path, camera='2/calib.yml').load(0)['intrinsics'][0] == 1001


@pytest.mark.parametrize(
    'name, text, message',
    [
        ('a.txt', '1,128 1,128 957 526', 'commas inside'),
        ('a.txt', '500 320 500 240', 'order fx fy cx cy'),
        ('a.txt', '1 2 3\n4 5 6\n7 8 9', 'rows are not'),
        ('a.txt', '0.5 0.5 0.5 0.5', 'fx must be'),
        ('a.yaml', 'a: {K: [9, 9, 1, 1]}\nb: {K: [8, 8, 1, 1]}', 'several cameras'),
        ('a.yaml', 'K: [9, 9, 1, 1]\nwidth: 480\nheight: 640', 'not a scaled copy'),
        ('a.json', '{"fx": 1', 'line 1 column'),
    ],
)
def test_doubtful_cameras_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f'{name}.*{message}'):
        intrinsics_for(tmp_path / name, 640, 480)


def test_own_classes_on_a_published_data_set(image_data, tmp_path):
    (path := tmp_path / 'two.yaml').write_text(f'car: 26\nrest: {[*range(26), *range(27, 34)]}')
    dataset = Cityscapes(data_root=image_data / 'cityscapes', classes=path)
    assert np.array_equal(dataset.load(0)['gt_seg_map'], CLASSES != 13)
    metric = ImageIoU()
    metric.dataset_meta = dataset.metainfo
    assert metric.means(np.array([10.0, 30.0])) == {'mIoU': 20}


def test_acdc_and_dark_zurich(tmp_path):
    acdc, zurich = write_adverse(tmp_path) / 'acdc', tmp_path / 'dark_zurich'
    truth = np.where(CLASSES == VOID, 255, CLASSES)
    for dataset in ACDC(data_root=acdc), DarkZurich(data_root=zurich, split='val'):
        assert len(dataset) == 2 and np.array_equal(dataset.load(0)['gt_seg_map'], truth)
        assert dataset.metainfo['label_ids'] == list(range(19))
    assert len(ACDC(data_root=acdc, conditions='fog')) == 1
    assert len(DarkZurich(data_root=zurich, conditions=['day', 'night'])) == 3
    for source in list(acdc.glob('*/*/train')):
        shutil.copytree(source, source.parents[1] / 'train', dirs_exist_ok=True)
    assert len(ACDC(data_root=acdc)) == 2
    for source in [*acdc.glob('*/fog'), *acdc.glob('*/night')]:
        shutil.rmtree(source)
    assert np.array_equal(ACDC(data_root=acdc).load(0)['gt_seg_map'], truth)
    with pytest.raises(InputError, match='flattened'):
        ACDC(data_root=acdc, conditions='fog')
