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
)

// probeName starts the name of the object with which a server is probed. Listings skip probes, since a killed process may leave one.
const probeName = ".lakefs-mount-probe-"

func isProbe(key string) bool { return strings.HasPrefix(path.Base(key), probeName) }

var errNotConditional = errors.New("the server does not honour If-None-Match")

// checkConditional precedes an exclusive write, and fails unless the server refuses to replace an object when asked not to.
// It probes once for each bucket and kind of write, since some servers honour If-None-Match on only one kind.
func (w *writer) checkConditional(isMultipart bool) error {
	l := w.object
	c, err := l.connect()
	if err != nil || !w.isExclusive() {
		return err
	}
	kind := fmt.Sprintln(l.bucket, isMultipart)
	_, err, _ = c.probing.Do(kind, func() (_ any, err error) {
		if _, hasPassed := c.probed.Load(kind); !hasPassed {
			if err = l.sibling(probeName+rand.Text()).probe(w.ctx, w.options.ScratchDir, isMultipart); err == nil {
				c.probed.Store(kind, nil)
			}
		}
		return nil, err
	})
	if errors.Is(err, errNotConditional) {
		return storage.Unavailable("cannot write %s: %s does not honour If-None-Match, so one writer could replace another's file or commit; "+
			"upgrade the server, or export to a local folder and copy that", l, c.server)
	}
	return err
}

// probe writes an object twice, and expects the second write to be refused. It runs beside the real object, where a policy allows writing.
func (l location) probe(ctx context.Context, scratchDir string, isMultipart bool) error {
	err := l.writeProbe(ctx, scratchDir, false, false)
	if err == nil {
		err = cmp.Or(l.writeProbe(ctx, scratchDir, true, isMultipart), errNotConditional)
	}
	if errors.Is(err, storage.ErrUnavailable) {
		ctx = storage.CleanupContext(ctx)
	}
	_ = l.do(ctx, "delete", deleteObject) // a probe that stays is hidden and holds nothing
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// writeProbe writes one byte. It never returns storage.ErrInDoubt, which callers would take to mean their own object.
func (l location) writeProbe(ctx context.Context, scratchDir string, isConditional, isMultipart bool) error {
	w, err := l.newWriter(ctx, storage.WriteOptions{ScratchDir: scratchDir})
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
	w.isConditional = isConditional
	if err = w.finish(); err != nil && w.isInDoubt && w.settle(err) == nil {
		return nil
	}
	return err
}

func (w *writer) ifNoneMatch() *string {
	if w.isConditional {
		return new("*")
	}
	return nil
}

// note records the result of an attempt at the request that makes the object appear.
func (w *writer) note(err error) error {
	switch status := statusOf(err); {
	case status == http.StatusPreconditionFailed,
		status == http.StatusConflict && w.isConditional && w.upload != nil: // the upload cannot be completed again
		return final{&fs.PathError{Op: "create", Path: w.object.String(), Err: fs.ErrExist}}
	case w.isConditional && (status == http.StatusNotImplemented || codeOf(err) == "NotImplemented"):
		return final{errNotConditional}
	case err != nil && status/100 != 4:
		w.isInDoubt = true
	}
	return err
}
