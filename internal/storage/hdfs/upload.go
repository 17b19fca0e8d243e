package hdfs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	client "github.com/colinmarc/hdfs/v2"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
)

const unknownSize = -1

var (
	errUploadLost = errors.New("it was deleted while it was written")
	errNeedsSize  = errors.New("a data node is dead")
)

// send makes one attempt at a whole, durable and closed upload.
func (w *writer) send(ctx context.Context, source io.Reader, size int64) error {
	return w.try(ctx, "write", w.file, func(c *conn) error {
		err := w.sendOn(c, source, size)
		if isMissing(err) { // a folder goes with its last file, and vacuum deletes uploads
			return errUploadLost
		}
		return err
	})
}

func (w *writer) sendOn(c *conn, source io.Reader, size int64) (err error) {
	dead, blockBytes := c.cluster.dead.recent(), c.defaults.BlockSize
	if len(dead) > 0 && size == unknownSize {
		return errNeedsSize
	} else if len(dead) > 0 { // only a file's first block can avoid them
		const unit = 1 << 20
		blockBytes = max(blockBytes, (size/unit+1)*unit)
	}
	file, err := w.create(c, blockBytes)
	if err != nil {
		return err
	}
	defer func() {
		if client.IsErrWritePipelineFailed(err) {
			c.findDeadNodes(w.upload)
		}
		_ = file.Abandon() // ends the goroutines of a block that is still open
	}()
	if len(dead) > 0 && size > 0 {
		if err := c.addFirstBlock(w.upload, w.id, dead); err != nil {
			return err
		}
	}
	if err := c.fill(file, source, blockBytes); err != nil {
		return err
	}
	return c.complete(file)
}

// complete closes a file. The name node agrees only once a data node has reported the last block, which usually takes a millisecond.
func (c *conn) complete(file *client.FileWriter) error {
	began := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		if err := file.Close(); !client.IsErrReplicating(err) || time.Since(began) > c.cluster.timeout {
			return err
		}
		time.Sleep(pause)
	}
}

// create starts a new upload in place of the last attempt's.
func (w *writer) create(c *conn, blockBytes int64) (*client.FileWriter, error) {
	if w.upload != "" {
		if err := c.remove(w.upload); err != nil {
			return nil, err
		}
	}
	mode, umask, err := w.folderMode(c)
	if err != nil {
		return nil, err
	}
	w.upload = newUploadPath(w.file)
	create := func() (*client.FileWriter, error) {
		return c.CreateFile(w.upload, cmp.Or(c.cluster.replication, c.defaults.Replication), blockBytes, mode&^umask&^0o111)
	}
	file, err := create()
	if isMissing(err) {
		if err = c.makeFolder(path.Dir(w.file), mode, umask); err == nil {
			file, err = create()
		}
	}
	if err != nil {
		return nil, err
	}
	status, err := c.stat(w.upload)
	if err != nil {
		return nil, err
	} else if status.EcPolicy != nil {
		return nil, unsupported("cannot write %s: its folder is erasure-coded, and only replicated files are supported; run: hdfs ec -setPolicy -replicate -path FOLDER", w.url(w.file))
	}
	w.id = status.GetFileId()
	return file, nil
}

// folderMode returns the permissions for new folders. As on a local disk, a lake's files follow its root, and other files the umask.
func (w *writer) folderMode(c *conn) (mode, umask fs.FileMode, _ error) {
	if w.options.Mode == storage.Unique || w.options.IsInLake {
		if root, err := c.stat(w.root); !isMissing(err) {
			return fs.FileMode(root.GetPermission().GetPerm()).Perm(), 0, err
		}
	}
	return fs.ModePerm, c.cluster.umask, nil
}

// fill copies source to a file, and has the data nodes sync each block, since a sync covers only the open block.
func (c *conn) fill(file *client.FileWriter, source io.Reader, blockBytes int64) error {
	const bufferBytes = 256 << 10
	buffer := base.GetBuffer(bufferBytes)
	defer base.PutBuffer(buffer)
	for inBlock := int64(0); ; {
		n, readErr := source.Read(buffer[:min(bufferBytes, blockBytes-inBlock)])
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return final{readErr}
		} else if n > 0 { // an empty write would start a block
			if _, err := file.Write(buffer[:n]); err != nil {
				return err
			}
			transferred.Add(int64(n), "sent")
		}
		if inBlock, c.dials = (inBlock+int64(n))%blockBytes, 0; inBlock == 0 || readErr != nil {
			if err := file.Sync(); err != nil || readErr != nil {
				return err
			}
		}
	}
}
