package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/external/tablelog"
)

// snapshot is the live files of a snapshot. It is immutable.
type snapshot struct {
	list          string // the recorded path of its manifest list
	data, deletes []*manifestFiles
}

// manifestFiles is the live files of a manifest. Snapshots share it.
type manifestFiles struct {
	manifestKey
	files []*file
}

// manifestKey has all that a manifest's files depend on.
type manifestKey struct {
	path                       string
	snapshotID, sequenceNumber int64
}

// recentSnapshots holds the snapshots that were last read, since the next is likely to have most of their manifests.
type recentSnapshots struct {
	mutex sync.Mutex
	epoch uint64
	kept  []*snapshot
}

func (r *recentSnapshots) all(epoch uint64) []*snapshot {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if epoch != r.epoch {
		return nil
	}
	return r.kept
}

func (r *recentSnapshots) keep(epoch uint64, s *snapshot) {
	const most = 3 // the newest version, and both sides of a commit
	others := slices.DeleteFunc(slices.Clone(r.all(epoch)), func(other *snapshot) bool { return other == s })
	others = others[max(len(others)+1-most, 0):]
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.epoch, r.kept = epoch, slices.Concat(others, []*snapshot{s})
}

func (h *history) snapshotAt(ctx context.Context, version int64) (_ *snapshot, err error) {
	source := h.snapshots[h.entries[version].snapshot]
	if source == nil {
		return new(snapshot), nil
	}
	recent := h.recent.all(h.epoch)
	var s *snapshot
	if i := slices.IndexFunc(recent, func(s *snapshot) bool { return s.list == source.ManifestList && s.list != "" }); i >= 0 {
		s = recent[i]
	} else if s, err = h.readSnapshot(ctx, source, recent); err != nil {
		return nil, err
	}
	h.recent.keep(h.epoch, s)
	return s, nil
}

func (h *history) readSnapshot(ctx context.Context, source *spec.Snapshot, recent []*snapshot) (*snapshot, error) {
	list, err := h.readList(ctx, source)
	if err != nil {
		return nil, err
	}
	known := map[manifestKey]*manifestFiles{}
	for _, s := range recent {
		for _, m := range slices.Concat(s.data, s.deletes) {
			known[m.manifestKey] = m
		}
	}
	manifests := make([]*manifestFiles, len(list))
	err = base.Parallel(ctx, len(list), max(runtime.GOMAXPROCS(0), h.folder.AtOnce()), func(ctx context.Context, i int) (err error) {
		key := manifestKey{list[i].Path, list[i].AddedSnapshotID, list[i].SequenceNumber}
		if manifests[i] = known[key]; manifests[i] == nil {
			manifests[i] = &manifestFiles{manifestKey: key}
			manifests[i].files, err = h.readManifest(ctx, &list[i])
		}
		return err
	})
	s := &snapshot{list: source.ManifestList}
	for i, m := range manifests {
		if list[i].Content == spec.Data {
			s.data = append(s.data, m)
		} else {
			s.deletes = append(s.deletes, m)
		}
	}
	return s, err
}

const errEncrypted = tablelog.FeatureError("encryption")

func (h *history) readList(ctx context.Context, s *spec.Snapshot) (list []spec.ManifestFile, err error) {
	switch {
	case s.KeyID != "":
		return nil, explain(h.folder, h.name, errEncrypted)
	case s.ManifestList == "" && (s.Manifests == nil || len(h.PartitionSpecs) > 1):
		return nil, explain(h.folder, h.name, tablelog.FeatureError("a snapshot without a manifest list"))
	case s.ManifestList == "":
		for _, name := range s.Manifests {
			list = append(list, spec.ManifestFile{Path: name, SpecID: h.DefaultSpecID, AddedSnapshotID: s.ID, AddedFiles: -1, ExistingFiles: -1})
		}
		return list, nil
	}
	err = h.withFile(ctx, s.ManifestList, func(data []byte) (err error) {
		// An Avro file that is cut after its header is still valid.
		if list, err = spec.ReadManifestList(data); err == nil && len(list) == 0 && cmp.Or(s.Summary["total-data-files"], "0") != "0" {
			return errors.New("it has no manifests, though its snapshot has files")
		}
		return err
	})
	return list, err
}

func (h *history) readManifest(ctx context.Context, listed *spec.ManifestFile) (files []*file, err error) {
	if listed.IsEncrypted {
		return nil, explain(h.folder, h.name, errEncrypted)
	} else if listed.AddedFiles == 0 && listed.ExistingFiles == 0 {
		return nil, nil
	}
	partitioning := h.Spec(listed.SpecID)
	err = h.withFile(ctx, listed.Path, func(data []byte) error {
		if partitioning == nil {
			return fmt.Errorf("the table lacks its partition spec, %d", listed.SpecID)
		}
		partitioning := &spec.PartitionSpec{ID: partitioning.ID, Fields: partitioning.Fields} // so that no file keeps the metadata alive
		return spec.ScanManifest(data, listed, func(e *spec.Entry) error {
			if e.Status == spec.Deleted {
				return nil
			}
			f, err := h.newFile(e, partitioning)
			files = append(files, f)
			return err
		})
	})
	return files, err
}

// withFile calls use with the bytes of a manifest or a manifest list, and blames that file for an error.
func (h *history) withFile(ctx context.Context, recorded string, use func([]byte) error) error {
	name, err := h.pathOf(recorded)
	if err != nil {
		return h.folder.Fault(h.name, err)
	}
	object, err := h.folder.Open(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	if object.Size() > spec.MaxManifestBytes {
		return h.folder.Fault(name, fmt.Errorf("it has more than %d MiB, which is the limit", spec.MaxManifestBytes>>20))
	}
	data := make([]byte, object.Size())
	if _, err = io.ReadFull(io.NewSectionReader(object, 0, object.Size()), data); err == nil {
		err = use(data)
	}
	return explain(h.folder, name, err)
}
