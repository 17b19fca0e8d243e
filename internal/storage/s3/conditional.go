package s3

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
)

// probeName starts the name of the object with which a server is probed. Listings leave those out, as a killed process may leave one.
const probeName = ".lakefs-mount-probe-"

func isProbe(key string) bool { return strings.HasPrefix(path.Base(key), probeName) }

var errNotConditional = errors.New("the server does not honour If-None-Match")

// checkConditional fails unless the server refuses to replace an object when asked not to. It probes
// once for each bucket and kind of write, as some servers honour If-None-Match on only one kind.
func (p Path) checkConditional(ctx context.Context, files *cache.Cache, isMultipart bool) error {
	c, err := p.connect()
	if err != nil {
		return err
	}
	kind := fmt.Sprintln(p.Bucket, isMultipart)
	_, err, _ = c.probing.Do(kind, func() (_ any, err error) {
		if _, hasPassed := c.probed.Load(kind); !hasPassed {
			if err = p.probe(ctx, files, isMultipart); err == nil {
				c.probed.Store(kind, nil)
			}
		}
		return nil, err
	})
	if errors.Is(err, errNotConditional) {
		return storage.Unavailable("cannot write %s: %s does not honour If-None-Match, so one writer could replace another's file or commit; "+
			"upgrade the server, or export to a local folder and copy that", p, c.server)
	}
	return err
}

// probe writes an object twice, beside the path, where a policy allows writing.
func (p Path) probe(ctx context.Context, files *cache.Cache, isMultipart bool) error {
	p.Key = p.Key[:strings.LastIndex(p.Key, "/")+1] + probeName + rand.Text()
	err := p.writeProbe(ctx, files, false, false)
	if err == nil {
		err = cmp.Or(p.writeProbe(ctx, files, true, isMultipart), errNotConditional)
	}
	if errors.Is(err, storage.ErrUnavailable) {
		ctx = storage.CleanupContext(ctx)
	}
	_ = p.Delete(ctx) // if it stays, it is hidden and holds nothing
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// writeProbe writes one byte. It never gives ErrInDoubt, which callers would take to mean their own object.
func (p Path) writeProbe(ctx context.Context, files *cache.Cache, isConditional, isMultipart bool) error {
	w, err := p.Create(cache.Bypass(ctx), files)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err = w.Write([]byte{0}); err == nil && isMultipart {
		err = w.begin()
	}
	if err != nil {
		return err
	}
	last := lastStep{isConditional: isConditional}
	if err = w.finish(&last); err != nil && last.isInDoubt && w.settle(err) == nil {
		return nil
	}
	return err
}

// lastStep follows the attempts at the request that makes an object appear.
type lastStep struct{ isConditional, isInDoubt bool }

func (s *lastStep) ifNoneMatch() *string {
	if s.isConditional {
		return new("*")
	}
	return nil
}

func (s *lastStep) note(p Path, err error) error {
	switch status := statusOf(err); {
	case status == http.StatusPreconditionFailed:
		return final{&fs.PathError{Op: "create", Path: p.String(), Err: fs.ErrExist}}
	case s.isConditional && (status == http.StatusNotImplemented || codeOf(err) == "NotImplemented"):
		return final{errNotConditional}
	case err != nil && status/100 != 4:
		s.isInDoubt = true
	}
	return err
}
