"""Write a scan in each format. PCD and PLY are written from their specifications, by hand."""

import struct

import numpy as np

FORMATS = ['bin', 'npy', 'pcd', 'ascii.pcd', 'lzf.pcd', 'ply', 'ascii.ply', 'big.ply', 'las', 'laz']


def write_scan(path, points, labels=None, kind=None, field='label'):
    """(P, 4) points with an intensity up to 1, and labels as one more field."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = kind or path.suffix[1:].lower()
    names = ['x', 'y', 'z', 'intensity'] + [field] * (labels is not None)
    table = points if labels is None else np.c_[points, labels]
    if kind in ('las', 'laz'):
        return _write_las(path, points, labels, kind)
    table = np.ascontiguousarray(table, '<f4')
    with path.open('wb') as file:
        if kind == 'npy':
            return np.save(file, table)
        file.write(_header(kind, names, len(table)).encode())
        if kind.startswith('ascii'):
            np.savetxt(file, table, '%.9g')
        elif kind == 'lzf.pcd':
            # Field by field, in LZF's literal runs of up to 32 bytes.
            plain = table.T.tobytes()
            runs = [plain[start : start + 32] for start in range(0, len(plain), 32)]
            packed = b''.join(bytes([len(run) - 1]) + run for run in runs)
            file.write(struct.pack('<II', len(packed), len(plain)) + packed)
        else:
            file.write(table.astype('>f4' if kind == 'big.ply' else '<f4').tobytes())


def _header(kind, names, count):
    if kind.endswith('pcd'):
        data = {'pcd': 'binary', 'ascii.pcd': 'ascii', 'lzf.pcd': 'binary_compressed'}[kind]
        n = len(names)
        return (
            f'# .PCD v0.7\nVERSION 0.7\nFIELDS {" ".join(names)}\nSIZE{" 4" * n}\nTYPE{" F" * n}\n'
            f'COUNT{" 1" * n}\nWIDTH {count}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {count}\n'
            f'DATA {data}\n'
        )
    if kind.endswith('ply'):
        data = {'ply': 'binary_little_endian', 'big.ply': 'binary_big_endian'}.get(kind, 'ascii')
        fields = ''.join(f'property float {name}\n' for name in names)
        return f'ply\nformat {data} 1.0\nelement vertex {count}\n{fields}end_header\n'
    return ''


def _write_las(path, points, labels, kind):
    import laspy

    cloud = laspy.create(point_format=6, file_version='1.4')
    cloud.header.scales, cloud.header.offsets = [2**-10] * 3, np.floor(points[0, :3])
    cloud.x, cloud.y, cloud.z = points[:, :3].T.astype(float)
    cloud.intensity = np.rint(points[:, 3] * 65535).astype(np.uint16)
    if labels is not None:
        cloud.classification = labels
    with path.open('wb') as file:
        cloud.write(file, do_compress=kind == 'laz', laz_backend=laspy.LazBackend.Lazrs)
