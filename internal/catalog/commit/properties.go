package commit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// Limits on the texts that engines store in the metadata, which every write reads.
const (
	maxAnnotationBytes = 1 << 20 // a table's properties and comments
	maxSummaryBytes    = 64 << 10
)

// checkProperty refuses a property that would make engines write what the lake cannot take, or delete the lake's files.
// An empty value removes the property.
func checkProperty(name, value string) error {
	var reason string
	switch name {
	case mirror.KeyProperty, mirror.PrecombineProperty:
		return fmt.Errorf("a table's %s cannot change; %s", name, createAnother)
	case "format-version":
		return checkFormatVersion(cmp.Or(value, strconv.Itoa(spec.FormatVersion)))
	case "gc.enabled", "write.metadata.delete-after-commit.enabled":
		if !strings.EqualFold(value, "false") {
			reason = "only lakefs-mount vacuum may delete a table's files, which other tables can share"
		}
	case "write.format.default", "write.delete.format.default":
		if !strings.EqualFold(value, spec.Parquet) {
			reason = "a table takes only Parquet files"
		}
	case "write.data.path", "write.metadata.path", "write.folder-storage.path", "write.object-storage.path",
		"write.location-provider.impl", "write.py-location-provider.impl":
		reason = "a commit can name only files under its table's location"
	case "encryption.key-id":
		reason = "the lake must be able to read the files"
	default:
		if slices.Contains(lake.OptionNames(), name) {
			return lake.CheckOption(name, value)
		}
	}
	if reason != "" && value != "" {
		return fmt.Errorf("a table cannot have the property %s=%.140s, as %s; leave it out", name, value, reason)
	}
	return nil
}

// newSettings returns the properties that differ from those which the engine has been shown. The others are mostly the catalog's defaults,
// which an engine sends back when it creates a table, and which a later release may choose better.
func newSettings(wanted, shown map[string]string) (map[string]string, error) {
	settings := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if value := wanted[name]; value != shown[name] {
			if err := checkProperty(name, value); err != nil {
				return nil, err
			} else if name != "format-version" {
				settings[name] = value
			}
		}
	}
	return settings, nil
}

// applySettings sets a definition's options and properties, and returns the steps in words. They leave out a property's value, which is free text.
func applySettings(d *meta.Definition, settings map[string]string) (steps []string) {
	properties := map[string]string{}
	maps.Copy(properties, d.Properties)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		switch value := settings[name]; {
		case slices.Contains(lake.OptionNames(), name):
			d.Options, steps = lake.WithOption(d.Options, name, value), append(steps, "set "+name+"="+value)
		case value != properties[name]:
			if properties[name] = value; value == "" {
				delete(properties, name)
			}
			d.Properties, steps = properties, append(steps, "set the property "+name)
		}
	}
	return steps
}

func checkAnnotations(d *meta.Definition) error {
	size := textBytes(d.Properties)
	for _, comment := range d.Comments {
		size += len(comment)
	}
	if size > maxAnnotationBytes {
		return fmt.Errorf("the table's properties and comments would have %d bytes, and the limit is %d; shorten them", size, maxAnnotationBytes)
	}
	return nil
}

func textBytes(texts map[string]string) (size int) {
	for name, value := range texts {
		size += len(name) + len(value)
	}
	return size
}

// describesFiles matches the keys of a summary that describe the engine's files. The lake stores other files, and has its own counts.
var describesFiles = base.LazyRegexp(`^((added|deleted|removed|total)-(records|files-size|dvs|(.*-)?(data|delete)-files|(position|equality)-deletes)|` +
	`operation|changed-partition-count|partition-summaries-included|manifests-(created|kept|replaced)|entries-processed)$|^partitions\.`)

// recordOf returns what a commit keeps of some snapshots: the last one's id, and the keys that the engine has added to their summaries.
func recordOf(snapshots []*spec.Snapshot) (*meta.Snapshot, error) {
	if len(snapshots) == 0 {
		return nil, nil
	}
	record := &meta.Snapshot{Summary: map[string]string{}}
	for _, s := range snapshots {
		record.ID = s.ID
		maps.Copy(record.Summary, s.Summary)
	}
	maps.DeleteFunc(record.Summary, func(key, _ string) bool { return describesFiles().MatchString(key) })
	if size := textBytes(record.Summary); size > maxSummaryBytes {
		return nil, fmt.Errorf("the snapshot's properties have %d bytes, and the limit is %d; shorten them", size, maxSummaryBytes)
	}
	return record, nil
}
