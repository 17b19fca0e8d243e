package hdfs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"strings"

	client "github.com/colinmarc/hdfs/v2"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
)

// An upload is named uploadPrefix, some random letters, a dot, and its file's name. Hadoop's readers skip such a name.
const (
	uploadPrefix  = ".lakefs-mount-"
	uploadLetters = 10
)

func newUploadPath(file string) string {
	folder, name := path.Split(file)
	return folder + uploadPrefix + rand.Text()[:uploadLetters] + "." + name
}

// fileOfUpload returns the name that an upload will get, if the name is that of an upload.
func fileOfUpload(name string) (file string, isUpload bool) {
	rest, hasPrefix := strings.CutPrefix(name, uploadPrefix)
	letters, file, _ := strings.Cut(rest, ".")
	return file, hasPrefix && len(letters) == uploadLetters && file != ""
}

// list visits the entries of a folder that sort after a name, in order, with uploads.
func (b *backend) list(ctx context.Context, folder, after string, visit func(name string, status *client.FileStatus) error) error {
	for isLast := false; !isLast; {
		var page []*client.FileStatus
		err := b.do(ctx, "list", folder, func(c *conn) (err error) {
			page, isLast, err = c.listPage(folder, after)
			return err
		})
		for i := 0; i < len(page) && err == nil; i++ {
			if after = string(page[i].GetPath()); after == "" {
				return fmt.Errorf("%s is a file, not a folder", b.url(folder))
			}
			err = visit(after, page[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// walk visits the entries at any depth in a folder, by their paths in it. A missing folder has none.
func (b *backend) walk(ctx context.Context, top, folder string, visit func(name string, status *client.FileStatus) error) error {
	return localfs.IgnoreMissing(b.list(ctx, path.Join(top, folder), "", func(name string, status *client.FileStatus) error {
		name = path.Join(folder, name)
		if err := visit(name, status); err != nil || !isFolder(status) {
			return err
		}
		return b.walk(ctx, top, name, visit)
	}))
}

func (b *backend) List(ctx context.Context, folder string) ([]storage.Entry, error) {
	return b.ListAfter(ctx, folder, "")
}

func (b *backend) ListAfter(ctx context.Context, folder, after string) (entries []storage.Entry, err error) {
	err = b.list(ctx, b.path(folder), after, func(name string, status *client.FileStatus) error {
		if _, isUpload := fileOfUpload(name); !isUpload {
			entries = append(entries, storage.Entry{Name: name, Info: infoOf(status)})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

var errPastUploads = errors.New("no later name is an upload")

// uploadsIn visits a folder's uploads, by the names of their files. It lists only their part of the folder.
func (b *backend) uploadsIn(ctx context.Context, folder string, visit func(name, upload string, info storage.Info)) error {
	err := b.list(ctx, folder, uploadPrefix, func(name string, status *client.FileStatus) error {
		if file, isUpload := fileOfUpload(name); isUpload {
			visit(file, path.Join(folder, name), infoOf(status))
		} else if !strings.HasPrefix(name, uploadPrefix) {
			return errPastUploads
		}
		return nil
	})
	if errors.Is(err, errPastUploads) {
		return nil
	}
	return localfs.IgnoreMissing(err)
}

func (b *backend) Unfinished(ctx context.Context, folder string) (entries []storage.Entry, _ error) {
	uploads := map[string][]string{}
	err := b.uploadsIn(ctx, b.path(folder), func(name, upload string, info storage.Info) {
		entries, uploads[name] = append(entries, storage.Entry{Name: name, Info: info}), append(uploads[name], upload)
	})
	for name, paths := range uploads {
		b.uploads.Store(path.Join(folder, name), paths)
	}
	return entries, err
}

func (b *backend) AbortUploads(ctx context.Context, isAbandoned func(name string) bool) {
	_ = b.walk(ctx, b.root, "", func(name string, _ *client.FileStatus) error {
		if file, isUpload := fileOfUpload(path.Base(name)); isUpload && isAbandoned(path.Join(path.Dir(name), file)) {
			return b.abort(ctx, b.path(name))
		}
		return nil
	})
}

func (b *backend) AbortUploadsOf(ctx context.Context, name string) {
	file := b.path(name) // which may be the root
	_ = b.uploadsIn(ctx, path.Dir(file), func(other, upload string, _ storage.Info) {
		if other == path.Base(file) {
			_ = b.abort(ctx, upload)
		}
	})
}

// abort deletes an upload, which also ends its writer's lease.
func (b *backend) abort(ctx context.Context, upload string) error {
	return b.do(ctx, "delete", upload, func(c *conn) error {
		if err := c.remove(upload); err != nil {
			return err
		}
		return b.prune(c, path.Dir(upload))
	})
}
