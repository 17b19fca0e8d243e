package publish

import (
	"context"
	"fmt"
	"io"
	"os"

	"lakefs-mount/internal/external/foreign"
)

// RefusedError says why a folder cannot be published to.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

// destination is the table's folder during one export.
type destination struct {
	*Options
	name        string // as the user gave it
	folder      foreign.Folder
	site        site
	isCommitted bool // or may be

	log       []foreign.Entry // what its folder held at the start
	announced string          // this export's pending list, if it has one
}

// site is how data files get into a folder.
type site interface {
	// add writes a new file, which check, unless nil, is given before it counts. It may be called from several goroutines.
	add(ctx context.Context, name string, fill func(io.Writer) error, check func(*os.File) error) error
	// scratchDir returns a local folder for files with no name.
	scratchDir() (string, error)
	// sync puts the new files durably in their places, and makes room for a log.
	sync() error
	// discard removes the new files.
	discard(ctx context.Context) error
	// remove deletes files, which may be missing.
	remove(ctx context.Context, names []string) error
	close()
}

func (d *destination) refuse(format string, args ...any) error {
	return RefusedError(d.name + " " + fmt.Sprintf(format, args...) + ", or export to another folder")
}

func (d *destination) open(ctx context.Context) (err error) {
	if root, is := d.folder.OnS3(); is {
		d.site, err = d.openOnS3(ctx, root)
	} else {
		d.site, err = d.openLocal(ctx)
	}
	return err
}

const notAFolder = "is not a folder; remove it"

// close removes whatever was not committed.
func (d *destination) close(ctx context.Context) {
	defer d.site.close()
	if d.isCommitted {
		return
	}
	if err := d.site.discard(ctx); err != nil {
		d.notice("%v; they are never used, and the next export or a Delta engine's VACUUM frees them", err)
	}
}
