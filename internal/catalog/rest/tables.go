package rest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/catalog"
	"lakefs-mount/internal/catalog/commit"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
)

// tableBody is the spec's reply to a load, a create and an update.
type tableBody struct {
	MetadataLocation string         `json:"metadata-location,omitempty"` // empty for a staged create
	Metadata         *spec.Metadata `json:"metadata"`
	Config           struct{}       `json:"config"`
}

func tableReply(t *mirror.Table, err error) (reply, error) {
	if err != nil {
		return reply{}, err
	}
	r := reply{body: tableBody{MetadataLocation: t.MetadataLocation, Metadata: t.Metadata}}
	if t.MetadataLocation != "" {
		r.etag = fmt.Sprintf(`"%x"`, xxh3.HashString128(t.MetadataLocation).Bytes())
	}
	return r, nil
}

func listTables(c call) (reply, error) {
	n := c.namespace()
	names, err := c.catalog.Tables(c.ctx, n)
	if err != nil {
		return reply{}, err
	}
	return page(c, "identifiers", names, func(name string) catalog.Identifier { return catalog.Identifier{Namespace: n, Name: name} })
}

// loadTable answers snapshots=refs as it does snapshots=all, since each snapshot has the ref vN.
func loadTable(c call) (reply, error) {
	if which := c.request.URL.Query().Get("snapshots"); which != "" && which != "all" && which != "refs" {
		return reply{}, fmt.Errorf("snapshots must be all or refs, not %.40q", which)
	}
	return tableReply(c.catalog.Load(c.ctx, c.table()))
}

func tableExists(c call) (reply, error) {
	_, err := c.catalog.Find(c.ctx, c.table())
	if errors.Is(err, lake.ErrAttached) { // as the listing leaves it out
		err = lake.NotFound("%v", err)
	}
	return reply{}, err
}

// dropTable ignores purgeRequested. Vacuum frees the files, which other branches may share.
func dropTable(c call) (reply, error) {
	return reply{}, c.logChange(c.catalog.Drop(c.ctx, c.table()), "dropped %s", c.table())
}

func renameTable(c call) (reply, error) {
	body, err := decode[struct{ Source, Destination catalog.Identifier }](c)
	if err == nil && (body.Source.Name == "" || body.Destination.Name == "") {
		err = errors.New("a rename needs a source and a destination")
	} else if err == nil {
		err = c.catalog.Rename(c.ctx, body.Source, body.Destination)
	}
	return reply{}, c.logChange(err, "renamed %s to %s", body.Source, body.Destination)
}

func createTable(c call) (reply, error) {
	request, err := decode[commit.CreateRequest](c)
	if err != nil {
		return reply{}, err
	}
	t, err := c.catalog.Create(c.ctx, c.namespace(), request, c.writeOptions())
	return c.written(t, request.Stage, err)
}

func updateTable(c call) (reply, error) {
	request, err := decode[commit.UpdateRequest](c)
	if err != nil {
		return reply{}, err
	}
	t, err := c.catalog.Update(c.ctx, c.table(), request, c.writeOptions())
	return c.written(t, request.HasOnlyStatistics(), err)
}

func commitTransaction(c call) (reply, error) {
	request, err := decode[commit.TransactionRequest](c)
	if err == nil {
		err = c.catalog.Transaction(c.ctx, request, c.writeOptions())
	}
	var tables []string
	for _, change := range request.TableChanges {
		tables = append(tables, catalog.Identifier{Namespace: change.Identifier.Namespace, Name: change.Identifier.Name}.String())
	}
	return reply{}, c.logChange(err, "committed to %s", strings.Join(tables, ", "))
}

func (c call) writeOptions() write.Options {
	return write.Options{Notice: func(text string) { c.logf("%.300s: %s", c.request.URL.Path, text) }}
}

// written returns the reply to a create or an update, and logs its commit if it has made one.
func (c call) written(t *mirror.Table, isUnchanged bool, err error) (reply, error) {
	r, err := tableReply(t, err)
	if r.isUnchanged = isUnchanged; err != nil || isUnchanged {
		return r, err
	}
	return r, c.logChange(nil, "committed to %s.%s, now at v%d", c.namespace(), t.Entry.Name, t.Entry.Head)
}

// logChange logs a write unless it has failed, and returns its error.
func (c call) logChange(err error, format string, args ...any) error {
	if err == nil {
		c.logf("%s, from %s", fmt.Sprintf(format, args...), c.request.RemoteAddr)
	}
	return err
}
