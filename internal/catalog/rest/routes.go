package rest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/catalog"
	"lakefs-mount/internal/lake"
)

// route is one operation of the spec.
type route struct {
	method, path string
	name         string // for metrics
	run          func(call) (reply, error)
	missing      string // the type of a 404
	writes       bool   // it needs the token that may write
	isUnlisted   bool   // config leaves it out of the endpoints
}

func routes() []route {
	const (
		namespaces = "/v1/namespaces"
		namespace  = namespaces + "/{namespace}"
		table      = namespace + "/tables/{table}"
		views      = namespace + "/views"
	)
	noViews := unsupported("the catalog has no views; make a table, or keep the view in another catalog")
	return []route{
		{method: "GET", path: "/v1/config", name: "config", run: config, isUnlisted: true},

		{method: "GET", path: namespaces, name: "list_namespaces", run: listNamespaces, missing: noNamespace},
		{method: "POST", path: namespaces, name: "create_namespace", run: createNamespace, missing: noNamespace, writes: true},
		{method: "GET", path: namespace, name: "load_namespace", run: loadNamespace, missing: noNamespace},
		{method: "HEAD", path: namespace, name: "namespace_exists", run: namespaceExists, missing: noNamespace},
		{method: "DELETE", path: namespace, name: "drop_namespace", run: dropNamespace, missing: noNamespace, writes: true},

		{method: "GET", path: namespace + "/tables", name: "list_tables", run: listTables, missing: noNamespace},
		{method: "POST", path: namespace + "/tables", name: "create_table", run: createTable, missing: noNamespace, writes: true},
		{method: "GET", path: table, name: "load_table", run: loadTable, missing: noTable},
		{method: "HEAD", path: table, name: "table_exists", run: tableExists, missing: noTable},
		{method: "POST", path: table, name: "update_table", run: updateTable, missing: noTable, writes: true},
		{method: "DELETE", path: table, name: "drop_table", run: dropTable, missing: noTable, writes: true},
		{method: "POST", path: "/v1/tables/rename", name: "rename_table", run: renameTable, missing: noTable, writes: true},
		{method: "POST", path: "/v1/transactions/commit", name: "commit_transaction", run: commitTransaction, missing: noTable, writes: true},
		// A client's reports of its scans are not kept. Older clients send them unasked.
		{method: "POST", path: table + "/metrics", name: "report_metrics", run: tableExists, missing: noTable, isUnlisted: true},

		// Clients that predate the list of endpoints call these too.
		{method: "GET", path: views, name: "list_views", run: listViews, missing: noNamespace, isUnlisted: true},
		{method: "GET", path: views + "/{view}", name: "load_view", run: loadView, missing: noView, isUnlisted: true},
		{method: "DELETE", path: views + "/{view}", name: "load_view", run: loadView, missing: noView, isUnlisted: true},
		{method: "POST", path: views, name: "unsupported", run: noViews, isUnlisted: true},
		{method: "POST", path: namespace + "/properties", name: "unsupported", isUnlisted: true,
			run: unsupported("a namespace is a branch, and has no properties to change")},
		{method: "POST", path: namespace + "/register", name: "unsupported", isUnlisted: true,
			run: unsupported("the catalog has only the lake's own tables; copy an Iceberg table into the lake with: lakefs-mount import")},
	}
}

func config(c call) (reply, error) {
	var endpoints []string
	for _, r := range routes() {
		if !r.isUnlisted {
			endpoints = append(endpoints, r.method+" /v1/{prefix}"+strings.TrimPrefix(r.path, "/v1"))
		}
	}
	return reply{body: map[string]any{"defaults": c.catalog.Defaults(), "overrides": struct{}{}, "endpoints": endpoints}}, nil
}

func unsupported(why string) func(call) (reply, error) {
	return func(call) (reply, error) { return reply{}, lake.Errorf(catalog.ErrUnsupported, "%s", why) }
}

func unknown(c call) (reply, error) {
	return reply{}, lake.NotFound("the catalog has no route %.20s %.300q; a client's URI for it is http://HOST:PORT or https://HOST:PORT, with no path or prefix", c.request.Method, c.request.URL.Path)
}

// page returns the reply that lists some names under a key. The page token is the last name of the page before.
func page[T any](c call, key string, names []string, element func(name string) T) (reply, error) {
	query, body := c.request.URL.Query(), map[string]any{"next-page-token": nil}
	after, err := base64.RawURLEncoding.DecodeString(query.Get("pageToken"))
	if err != nil {
		return reply{}, errors.New("the pageToken is not one that this catalog has given; start with an empty one")
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name <= string(after) })
	slices.Sort(names)
	if query.Has("pageToken") && query.Has("pageSize") {
		size, err := strconv.Atoi(query.Get("pageSize"))
		if err != nil || size < 1 {
			return reply{}, fmt.Errorf("the pageSize must be a number from 1 on, not %.40q", query.Get("pageSize"))
		} else if size < len(names) {
			names, body["next-page-token"] = names[:size], base64.RawURLEncoding.EncodeToString([]byte(names[size-1]))
		}
	}
	elements := make([]T, len(names))
	for i, name := range names {
		elements[i] = element(name)
	}
	body[key] = elements
	return reply{body: body}, nil
}
