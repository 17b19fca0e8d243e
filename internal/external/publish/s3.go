package publish

import (
	"context"
	"io"
	"os"
	"path"
	"slices"

	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/storage/s3"
)

// s3Site is a folder on S3. It has no lock, so of two exports at once, only the log stops one.
type s3Site struct{ s3.Batch }

func (d *destination) openOnS3(ctx context.Context, root s3.Path) (site, error) {
	if is, err := root.IsObject(ctx); err != nil {
		return nil, err
	} else if is {
		return nil, d.refuse(notAFolder)
	}
	return &s3Site{s3.Batch{Root: root, Cache: d.Cache}}, nil
}

// add keeps a copy for the check, which would otherwise fetch what has just been sent.
func (s *s3Site) add(ctx context.Context, name string, fill func(io.Writer) error, check func(*os.File) error) error {
	if check == nil {
		return s.Put(ctx, name, fill)
	}
	dir, err := s.scratchDir()
	if err != nil {
		return err
	}
	copied, err := localfs.Scratch(dir)
	if err != nil {
		return err
	}
	defer func() { _ = copied.Close() }()
	return s.Put(ctx, name, func(w io.Writer) error {
		if err := fill(io.MultiWriter(w, copied)); err != nil {
			return err
		}
		return check(copied)
	})
}

func (s *s3Site) remove(ctx context.Context, names []string) error {
	// The file of an export that was killed may be an unfinished upload.
	if isRemoved := setOf(names); slices.ContainsFunc(names, func(name string) bool { return contentID(path.Base(name)) != "" }) {
		s.Root.AbortUploads(ctx, func(name string) bool { return isRemoved[name] })
	}
	return s.Root.DeleteAll(ctx, names)
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func (s *s3Site) scratchDir() (string, error)       { return s.Cache.Dir() }
func (s *s3Site) discard(ctx context.Context) error { return s.Undo(ctx) }
func (*s3Site) sync() error                         { return nil }
func (*s3Site) close()                              {}
