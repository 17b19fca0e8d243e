package rest

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage/localfs"
)

func (o Options) checkTokens() error {
	switch {
	case o.Token == "":
		return errors.New("the catalog needs a token")
	case o.Token == o.ReadToken:
		return errors.New("the read-only token is the same as the token that may write; make them differ")
	case strings.ContainsFunc(o.Token+o.ReadToken, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("a token has a space or a character that is not printable ASCII, which clients cannot send; choose another")
	}
	return nil
}

// authorize fails unless a request has a token that is good for a route.
func (o Options) authorize(r *http.Request, writes bool) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	mayWrite, mayRead := isSame(token, o.Token), isSame(token, o.ReadToken)
	switch {
	case !strings.EqualFold(scheme, "Bearer") || token == "":
		return lake.Errorf(errNoToken, "the request has no bearer token; set the client's token, as the catalog has no OAuth2 login")
	case !mayWrite && !mayRead:
		return lake.Errorf(errNoToken, "the bearer token is not this catalog's; lakefs-mount serve says at its start where its tokens are")
	case writes && !mayWrite:
		return lake.Errorf(errReadOnly, "the token is read-only; use the token that may write")
	}
	return nil
}

// isSame compares hashes, so that its time tells neither a token's bytes nor its length.
func isSame(a, b string) bool {
	hashA, hashB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(hashA[:], hashB[:]) == 1
}

// TokenIn returns the token in a file of mode 0600 in a lake's folder. If the file is missing, it generates one.
func TokenIn(path string) (string, error) {
	if !lake.Exists(path) {
		if err := localfs.WritePrivate(localfs.Lake(filepath.Dir(path)), path, []byte(rand.Text()+"\n")); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Mode().Perm()&0o077 != 0 {
		return "", fmt.Errorf("%s has the mode %v, so others may know the token; delete it to get a new one", path, info.Mode())
	}
	text, err := os.ReadFile(path)
	token := strings.TrimSpace(string(text))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty; delete it to get a new token", path)
	}
	return token, err
}
