package publish

import (
	"context"
	"net/url"
	"path"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/tablefolder"
)

// change is the next commit.
type change struct {
	before               *delta.State
	kept, added, removed []*delta.Add
	corrected            []*delta.Add // the kept files that get new statistics
	protocol             delta.Protocol
	metadata             delta.Metadata

	upgrades, redefines bool // whether the protocol, and the metadata, have changed
	rearranges          bool // the table was only compacted, so the commit has dataChange false
	erases              bool // the commit changes nothing, and becomes the oldest version
}

type commitInfo struct {
	Timestamp           int64             `json:"timestamp"`
	Operation           string            `json:"operation"`
	OperationParameters map[string]string `json:"operationParameters"`
	EngineInfo          string            `json:"engineInfo"`
	Provenance          *provenance       `json:"lakefsMount"`
}

// compare keeps each intact data file whose content is still wanted, and returns the served files that have no data file yet.
func (d *destination) compare(ctx context.Context, before *delta.State, t *table) (c *change, missing []*dataFile, err error) {
	c = &change{before: before}
	unmatched := map[string]int{}
	for _, data := range t.files {
		unmatched[data.id]++
	}
	isWhole, err := d.intactFiles(ctx, before.Files, unmatched)
	if err != nil {
		return nil, nil, err
	}
	for _, add := range before.Files {
		if id := contentID(path.Base(add.Path)); unmatched[id] > 0 && isWhole[add] {
			unmatched[id]--
			c.kept = append(c.kept, add)
		} else {
			c.removed = append(c.removed, add)
		}
	}
	for _, data := range t.files {
		if unmatched[data.id] > 0 {
			unmatched[data.id]--
			missing = append(missing, data)
		}
	}
	return c, missing, nil
}

// intactFiles reports which of the wanted data files exist with their logged sizes. It checks nothing else.
func (d *destination) intactFiles(ctx context.Context, files []*delta.Add, wanted map[string]int) (map[*delta.Add]bool, error) {
	var asked []*delta.Add
	var names []string
	for _, add := range files {
		if name, err := url.PathUnescape(add.Path); err == nil && wanted[contentID(path.Base(add.Path))] > 0 {
			asked, names = append(asked, add), append(names, name)
		}
	}
	isWhole := make(map[*delta.Add]bool, len(asked))
	return isWhole, d.folder.StatAll(ctx, names, func(i int, info tablefolder.Info, err error) error {
		isWhole[asked[i]] = err == nil && info.Size == asked[i].Size
		return nil
	})
}

// define sets the protocol and the metadata. It keeps properties that other writers have set, and
// their column comments while the columns stay the same.
func (c *change) define(t *table, tableID string) error {
	columns, err := delta.SchemaString(t.schema)
	c.protocol, c.upgrades = protocolFor(c.before.Protocol, t.hasTimestampNTZ)
	m := c.before.Metadata
	if c.before.Version < 0 {
		m = delta.Metadata{
			ID: uuid.NewString(), Format: delta.Format{Provider: "parquet"}, CreatedTime: time.Now().UnixMilli(),
			Configuration: map[string]string{tableProperty: tableID},
		}
	}
	if !m.HasColumns(columns) {
		m.SchemaString, c.redefines = columns, true
	}
	if !slices.Equal(m.PartitionColumns, t.partitionNames) {
		m.PartitionColumns, c.redefines = t.partitionNames, true
	}
	c.metadata = m
	return err
}

func (c *change) isEmpty() bool {
	return len(c.added)+len(c.removed)+len(c.corrected) == 0 && !c.redefines && !c.upgrades && !c.erases
}

func (c *change) actions(from provenance, now time.Time) ([]delta.Action, error) {
	from.StatsRevision = statsRevision
	info := commitInfo{now.UnixMilli(), "WRITE", map[string]string{"mode": "Append"}, "lakefs-mount", &from}
	switch {
	case len(c.corrected) > 0 && len(c.added)+len(c.removed) == 0:
		info.Operation, info.OperationParameters = "COMPUTE STATS", nil
	case c.rearranges:
		info.Operation, info.OperationParameters = "OPTIMIZE", nil
	case len(c.removed) > 0:
		info.OperationParameters["mode"] = "Overwrite"
	}
	text, err := json.Marshal(info)
	actions := []delta.Action{{CommitInfo: text}}
	if c.upgrades {
		actions = append(actions, delta.Action{Protocol: &c.protocol})
	}
	if c.redefines {
		actions = append(actions, delta.Action{Metadata: &c.metadata})
	}
	for _, add := range c.removed {
		actions = append(actions, delta.Action{Remove: &delta.Remove{Path: add.Path, DeletionTimestamp: now.UnixMilli(), DataChange: !c.rearranges}})
	}
	for _, add := range c.added {
		add.DataChange = !c.rearranges
		actions = append(actions, delta.Action{Add: add})
	}
	for _, add := range c.corrected {
		actions = append(actions, delta.Action{Add: add})
	}
	return actions, err
}

func (c *change) after() *delta.State {
	s := &delta.State{Version: c.before.Version, Protocol: c.protocol, Metadata: c.metadata, Files: slices.Concat(c.kept, c.added)}
	if !c.isEmpty() {
		s.Version++
	}
	return s
}
