package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"lakefs-mount/internal/base"
)

// Address is where a lake's metadata is: a URL as libpq takes it, with one more parameter for the schema.
type Address struct {
	// URL has no password, so it may be stored and shown.
	URL string
	// HadPassword reports whether the parsed text had a password.
	HadPassword bool

	schema string
	forUse string // with the password, and without the schema
}

const schemaParameter, defaultSchema = "schema", "lakefs_mount"

var schemaName = base.LazyRegexp(`^[A-Za-z_][A-Za-z0-9_-]{0,62}$`)

// errMalformed does not quote the URL, in which a password could be anywhere.
var errMalformed = errors.New("the metadata's place must be like postgres://user@host:5432/database, with odd characters escaped as in %40; " +
	"a password goes in PGPASSWORD or ~/.pgpass")

// Parse reads an address.
func Parse(text string) (a Address, err error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || !strings.HasPrefix(text, u.Scheme+"://") || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return a, errMalformed
	}
	var used, shown []string
	for parameter := range strings.SplitSeq(u.RawQuery, "&") {
		name, value, hasValue := strings.Cut(parameter, "=")
		name, err := url.QueryUnescape(name)
		switch {
		case parameter == "":
			continue
		case err != nil || !hasValue:
			return a, errMalformed
		case name == schemaParameter:
			a.schema = value
		default:
			used = append(used, parameter)
		}
		if slices.Contains([]string{"password", "sslpassword", "oauth_client_secret"}, strings.ToLower(name)) {
			a.HadPassword = true
		} else {
			shown = append(shown, parameter)
		}
	}
	if a.schema = cmp.Or(a.schema, defaultSchema); !schemaName().MatchString(a.schema) {
		return a, fmt.Errorf("a lake's %s has up to 63 letters, digits, dashes and underscores; choose another", schemaParameter)
	}
	a.forUse = formatURL(*u, used)
	if _, hasPassword := u.User.Password(); hasPassword {
		u.User, a.HadPassword = url.User(u.User.Username()), true
	}
	a.URL = formatURL(*u, shown)
	return a, nil
}

func formatURL(u url.URL, parameters []string) string {
	u.RawQuery, u.Path = strings.Join(parameters, "&"), cmp.Or(u.Path, "/") // otherwise a URL with no host would lose its slashes
	return u.String()
}
