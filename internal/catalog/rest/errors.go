package rest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"syscall"

	"lakefs-mount/internal/catalog"
	"lakefs-mount/internal/lake"
)

var (
	errNoToken  = errors.New("no token")
	errReadOnly = errors.New("read-only")
	errTooLarge = errors.New("too large")
)

// failure is the spec's ErrorModel. Clients choose their exception by its code and its type.
type failure struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    int    `json:"code"`
}

// The types of a 404. Java's client looks for main.t.snapshots only after noTable, so a table's routes never say noNamespace.
const (
	noNamespace = "NoSuchNamespaceException"
	noTable     = "NoSuchTableException"
	noView      = "NoSuchViewException"
)

// failureOf maps an error to a reply. missing is the type for lake.ErrNotFound. The order matters, as an error may be of several kinds.
func failureOf(err error, missing string) failure {
	for _, each := range []struct {
		kind error
		code int
		name string
	}{
		{lake.ErrOutcomeUnknown, http.StatusInternalServerError, "CommitStateUnknownException"},
		{lake.ErrUnavailable, http.StatusServiceUnavailable, "ServiceUnavailableException"},
		{lake.ErrClosed, http.StatusServiceUnavailable, "ServiceUnavailableException"},
		{context.Canceled, http.StatusServiceUnavailable, "ServiceUnavailableException"},
		{lake.ErrDamaged, http.StatusInternalServerError, "ServiceFailureException"},
		{errNoToken, http.StatusUnauthorized, "NotAuthorizedException"},
		{errReadOnly, http.StatusForbidden, "ForbiddenException"},
		{lake.ErrCopy, http.StatusForbidden, "ForbiddenException"},
		{errTooLarge, http.StatusRequestEntityTooLarge, "BadRequestException"},
		{lake.ErrNotNewest, http.StatusConflict, "CommitFailedException"},
		{lake.ErrExists, http.StatusConflict, "AlreadyExistsException"},
		{catalog.ErrNotEmpty, http.StatusConflict, "NamespaceNotEmptyException"},
		{catalog.ErrUnsupported, http.StatusNotAcceptable, "UnsupportedOperationException"},
		{lake.ErrNotFound, http.StatusNotFound, cmp.Or(missing, "NotFoundException")},
	} {
		if errors.Is(err, each.kind) {
			return failure{err.Error(), each.name, each.code}
		}
	}
	if _, isSystem := errors.AsType[syscall.Errno](err); isSystem { // such as a full disk, which is not the request's fault
		return failure{err.Error(), "ServiceFailureException", http.StatusInternalServerError}
	}
	return failure{err.Error(), "BadRequestException", http.StatusBadRequest}
}
