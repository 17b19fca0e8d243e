package hdfs

import (
	"context"
	"fmt"
	"path"
	"strings"

	"al.essio.dev/pkg/shellescape"
	client "github.com/colinmarc/hdfs/v2"

	"lakefs-mount/internal/storage/localfs"
)

// EraseOldVersions can only fail for an old version. On HDFS that is a file in a snapshot, which
// is read-only, and which only its owner may give up, since it may hold much more than the lake.
func (b *backend) EraseOldVersions(ctx context.Context, isErased func(name string) bool, _ bool) (count int, err error) {
	var commands []string
	folders, err := b.snapshottable(ctx)
	for i := 0; i < len(folders) && err == nil; i++ {
		err = b.list(ctx, path.Join(folders[i], ".snapshot"), "", func(snapshot string, _ *client.FileStatus) error {
			holds, err := b.snapshotHolds(ctx, folders[i], snapshot, isErased)
			if holds {
				commands = append(commands, shellescape.QuoteCommand([]string{"hdfs", "dfs", "-deleteSnapshot", scheme + b.host + folders[i], snapshot}))
			}
			return err
		})
	}
	if err != nil {
		return 0, fmt.Errorf("%s, whose snapshots may keep the table's files (%w)", b.Locate(""), err)
	} else if len(commands) > 0 {
		return 0, fmt.Errorf("%s, whose snapshots keep the table's files; delete them with: %s", b.Locate(""), strings.Join(commands, "; "))
	}
	return 0, nil
}

// snapshottable returns the folders that allow snapshots, of those above, at and below the root.
func (b *backend) snapshottable(ctx context.Context) (folders []string, err error) {
	for folder, isDone := b.root, false; !isDone && err == nil; folder, isDone = path.Dir(folder), folder == "/" {
		err = localfs.IgnoreMissing(b.do(ctx, "list", folder, func(c *conn) error {
			_, err := c.stat(path.Join(folder, ".snapshot"))
			if err == nil {
				folders = append(folders, folder)
			}
			return err
		}))
	}
	if err != nil {
		return nil, err
	}
	const allowsSnapshots = 0x08 // a flag of HdfsFileStatusProto
	err = b.walk(ctx, b.root, "", func(name string, status *client.FileStatus) error {
		if status.GetFlags()&allowsSnapshots != 0 {
			folders = append(folders, b.path(name))
		}
		return nil
	})
	return folders, err
}

// snapshotHolds reports whether a snapshot of a folder has a file or an upload of the backend that isErased accepts.
func (b *backend) snapshotHolds(ctx context.Context, folder, snapshot string, isErased func(name string) bool) (holds bool, err error) {
	top, inRoot := path.Join(folder, ".snapshot", snapshot), ""
	if len(folder) > len(b.root) {
		inRoot = strings.TrimPrefix(folder[len(b.root):], "/")
	} else {
		top = path.Join(top, b.root[len(folder):])
	}
	err = b.walk(ctx, top, "", func(name string, status *client.FileStatus) error {
		if file, isUpload := fileOfUpload(path.Base(name)); isUpload {
			name = path.Join(path.Dir(name), file)
		}
		holds = holds || !isFolder(status) && isErased(path.Join(inRoot, name))
		return nil
	})
	return holds, err
}
