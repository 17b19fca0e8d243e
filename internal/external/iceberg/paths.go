package iceberg

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"lakefs-mount/internal/external/tablefolder"
)

// FolderOf returns the folder of the table that has a metadata file, and the file's name in that folder.
func FolderOf(file string) (folder, name string) {
	folder, name = path.Split(file)
	if parent, dir := path.Split(strings.TrimSuffix(folder, "/")); dir == MetadataDir {
		return parent, path.Join(dir, name)
	}
	return folder, name
}

// splitLocation splits a location as Iceberg records it. It looks like a URL, but nothing in it is escaped.
func splitLocation(location string) *url.URL {
	scheme, rest, hasScheme := strings.Cut(location, ":")
	if !hasScheme || strings.Contains(scheme, "/") {
		return &url.URL{Path: path.Clean(location)}
	}
	u := &url.URL{Scheme: strings.ToLower(scheme), Path: rest}
	if rest, hasHost := strings.CutPrefix(rest, "//"); hasHost {
		u.Host, u.Path, _ = strings.Cut(rest, "/")
		u.Path = "/" + u.Path
	}
	u.Path = path.Clean(u.Path)
	return u
}

// pathOf returns the whole path of a file that the metadata names. A file under the table's recorded location is taken from the table's
// folder, so that a copy of the table reads its own files.
func (h *history) pathOf(recorded string) (string, error) {
	file, table := splitLocation(recorded), splitLocation(h.Location)
	if name, isInside := strings.CutPrefix(file.Path, strings.TrimSuffix(table.Path, "/")+"/"); isInside && file.Host == table.Host && h.isInLocation() {
		return h.folder.Path(name), nil
	} else if file.Scheme == "" && path.IsAbs(file.Path) {
		return h.folder.Path(file.Path), nil
	} else if whole, isInReach := h.folder.PathOf(file); isInReach {
		return whole, nil
	}
	return "", fmt.Errorf("it names the file %.200q, which is neither in the table's location nor in the same kind of storage; "+
		"attach the table where that file is", tablefolder.Redacted(recorded))
}

// isInLocation reports whether the table's folder stands for its recorded location. It does not if the metadata is kept elsewhere.
func (h *history) isInLocation() bool {
	elsewhere, isSet := h.Properties["write.metadata.path"]
	return path.Dir(h.name) == MetadataDir && (!isSet || splitLocation(elsewhere).Path == splitLocation(h.Location+"/"+MetadataDir).Path)
}
