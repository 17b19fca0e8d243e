package rest

import (
	"lakefs-mount/internal/catalog"
	"lakefs-mount/internal/lake"
)

// namespaceBody is the spec's request to create a namespace, and its reply to that and to a load.
type namespaceBody struct {
	Namespace  catalog.Namespace `json:"namespace"`
	Properties map[string]string `json:"properties"`
}

func listNamespaces(c call) (reply, error) {
	names, err := c.catalog.Namespaces(c.ctx, namespaceOf(c.request.URL.Query().Get("parent")))
	if err != nil {
		return reply{}, err
	}
	return page(c, "namespaces", names, func(name string) catalog.Namespace { return catalog.Namespace{name} })
}

func createNamespace(c call) (reply, error) {
	body, err := decode[namespaceBody](c)
	if err == nil {
		body.Properties, err = c.catalog.CreateNamespace(c.ctx, body.Namespace, body.Properties)
	}
	return reply{body: body}, c.logChange(err, "made the branch %s", body.Namespace)
}

func loadNamespace(c call) (reply, error) {
	properties, err := c.catalog.Namespace(c.ctx, c.namespace())
	return reply{body: namespaceBody{c.namespace(), properties}}, err
}

func namespaceExists(c call) (reply, error) {
	_, err := loadNamespace(c)
	return reply{}, err
}

func dropNamespace(c call) (reply, error) {
	return reply{}, c.logChange(c.catalog.DropNamespace(c.ctx, c.namespace()), "deleted the branch %s", c.namespace())
}

func listViews(c call) (reply, error) {
	_, err := loadNamespace(c)
	return reply{body: map[string]any{"identifiers": []catalog.Identifier{}}}, err
}

func loadView(c call) (reply, error) {
	return reply{}, lake.NotFound("there is no view %.300q, as the catalog has no views", c.table())
}
