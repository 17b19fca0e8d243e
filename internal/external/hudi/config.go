package hudi

import (
	"cmp"
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	javaproperties "github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/storage"
)

const (
	propertiesFile     = MetaDir + "/hoodie.properties"
	maxPropertiesBytes = 16 << 20
)

// config is the part of hoodie.properties that decides which rows a table has. Tables with equal configs are read alike.
type config struct {
	timelineDir, archiveDir string
	oldArchiveDir           string // the archive before table version 8, which an upgrade leaves in place
	slicesByCompletion      bool   // from table version 8
	createSchema            string
	zone                    writerZone
	hasMetaFields           bool
	key                     []string
	keyGenerator            string // in lower case, without its package
	partitioning
	mergeRules
}

func readConfig(ctx context.Context, folder tablefolder.Folder) (*config, error) {
	c, err := readConfigFile(ctx, folder, propertiesFile)
	if err != nil && !storage.IsUnreachable(err) {
		// While Hudi rewrites the file, it keeps the old one under this name.
		if backup, errOfBackup := readConfigFile(ctx, folder, propertiesFile+".backup"); errOfBackup == nil || storage.IsUnreachable(errOfBackup) {
			return backup, errOfBackup
		}
	}
	return c, err
}

func readConfigFile(ctx context.Context, folder tablefolder.Folder, name string) (*config, error) {
	data, err := folder.Read(ctx, name, maxPropertiesBytes)
	if err != nil {
		return nil, err
	}
	p, err := parseProperties(data)
	if err == nil && p.get("table.version") == "" {
		err = errors.New("it has no hoodie.table.version")
	}
	if err != nil {
		return nil, folder.Fault(name, err)
	} else if feature := unsupportedFeature(p); feature != "" {
		return nil, tablelog.Unsupported(folder, feature)
	}
	c := configOf(p)
	if !strings.EqualFold(p.get("table.timeline.timezone"), "UTC") {
		c.zone = writerZoneOf(data)
	}
	if !filepath.IsLocal(c.timelineDir) || !filepath.IsLocal(c.oldArchiveDir) || c.slicesByCompletion && !filepath.IsLocal(c.archiveDir) {
		return nil, folder.Fault(name, errors.New("it puts the timeline outside the table"))
	} else if c.dropsColumns && !c.pathHoldsValues {
		return nil, tablelog.Unsupported(folder, "dropped partition columns with the key generator "+c.keyGenerator)
	}
	return c, nil
}

func unsupportedFeature(p properties) string {
	isOtherThan := func(key string, known ...string) bool {
		return p.get(key) != "" && !slices.Contains(known, strings.ToUpper(p.get(key)))
	}
	switch {
	case isOtherThan("table.version", "3", "4", "5", "6", "8", "9"):
		return "Hudi table version " + p.get("table.version")
	case isOtherThan("table.type", "COPY_ON_WRITE", "MERGE_ON_READ"):
		return "the table type " + p.get("table.type")
	case isOtherThan("table.format", "NATIVE"):
		return "the table format " + p.get("table.format")
	case isOtherThan("table.base.file.format", "PARQUET"):
		return p.get("table.base.file.format") + " base files"
	case isOtherThan("table.log.file.format", "HOODIE_LOG"):
		return p.get("table.log.file.format") + " log files"
	case isOtherThan("timeline.layout.version", "1", "2"):
		return "timeline layout version " + p.get("timeline.layout.version")
	case p.get("bootstrap.base.path") != "":
		return "bootstrapping (hoodie.bootstrap.base.path)"
	}
	return ""
}

func configOf(p properties) *config {
	version, _ := strconv.Atoi(p.get("table.version"))
	generator := cmp.Or(p.get("table.keygenerator.class", "table.keygenerator.type"), "simple")
	c := &config{
		timelineDir:        MetaDir,
		oldArchiveDir:      path.Join(MetaDir, cmp.Or(p.get("archivelog.folder"), "archived")),
		slicesByCompletion: version >= 8,
		createSchema:       p.get("table.create.schema"),
		hasMetaFields:      !strings.EqualFold(p.get("populate.meta.fields"), "false"),
		key:                p.list("table.recordkey.fields"),
		keyGenerator:       strings.ToLower(strings.TrimPrefix(generator, "org.apache.hudi.keygen.")),
		mergeRules:         mergeRulesOf(p, version),
	}
	if c.slicesByCompletion {
		c.timelineDir = path.Join(MetaDir, cmp.Or(p.get("timeline.path"), "timeline"))
		c.archiveDir = path.Join(c.timelineDir, cmp.Or(p.get("timeline.history.path"), "history"))
		c.oldArchiveDir = path.Join(MetaDir, "archived") // the upgrade overwrites the property
	}
	c.partitioning = partitioningOf(p, c.keyGenerator, version)
	return c
}

// properties is the content of a file in the format of java.util.Properties.
type properties map[string]string

var (
	// logicalLine matches a comment, or an entry with all its continuation lines.
	logicalLine = base.LazyRegexp(`[ \t\f]*(?:[#!].*|(?:[^\\\n]|\\(?s:.)?)*)`)
	// misreadEscape matches a continuation, which the library misreads in a key and at the end of the file, and the two \u escapes of a
	// character beyond U+FFFF, which it decodes apart. It also matches an escaped backslash, which starts neither.
	misreadEscape = base.LazyRegexp(`\\\\|\\(?:\n[ \t\f]*|$)|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)
)

func resolveEscape(escape string) string {
	if strings.HasPrefix(escape, `\u`) {
		character, _ := jsontext.AppendUnquote(nil, `"`+escape+`"`)
		return string(character)
	} else if escape == `\\` {
		return escape
	}
	return ""
}

func parseProperties(data []byte) (properties, error) {
	if !utf8.Valid(data) { // Java's own encoding for these files
		data, _ = charmap.ISO8859_1.NewDecoder().Bytes(data)
	}
	text := logicalLine().ReplaceAllStringFunc(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), func(line string) string {
		line = strings.TrimLeft(misreadEscape().ReplaceAllStringFunc(line, resolveEscape), " \t\f")
		if strings.IndexAny(line, "=:") == 0 { // the library refuses an empty key, which Java allows
			return ""
		}
		return line
	})
	parsed, err := (&javaproperties.Loader{DisableExpansion: true}).LoadBytes([]byte(text))
	if err != nil {
		return nil, err
	}
	return parsed.Map(), nil
}

// get returns the value of the first key that is set. Keys are given without the prefix "hoodie.".
func (p properties) get(keys ...string) string {
	for _, key := range keys {
		if value := strings.TrimSpace(p["hoodie."+key]); value != "" {
			return value
		}
	}
	return ""
}

func (p properties) isTrue(key string) bool { return strings.EqualFold(p.get(key), "true") }

func (p properties) list(keys ...string) (items []string) {
	for item := range strings.SplitSeq(p.get(keys...), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
