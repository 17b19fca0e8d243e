package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	krb "github.com/jcmturner/gokrb5/v8/client"
	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

const kerberosWayOut = "run kinit with a KRB5CCNAME like FILE:/path, or set KRB5_CLIENT_KTNAME to a keytab, and check KRB5_CONFIG and this machine's clock"

// login is this process's Kerberos client. It is made again when its file changes, so a mount picks up a new kinit or key.
type login struct {
	mutex    sync.Mutex
	client   *krb.Client
	modified time.Time
}

// current returns a client with the keytab in KRB5_CLIENT_KTNAME, which gets new tickets by itself, or else with the ticket cache.
func (l *login) current() (*krb.Client, error) {
	name, load := os.Getenv("KRB5_CLIENT_KTNAME"), fromKeytab
	if name == "" {
		name, load = cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid())), fromTicketCache
	}
	file := strings.TrimPrefix(name, "FILE:")
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.client != nil && info.ModTime().Equal(l.modified) {
		return l.client, nil
	}
	conf, err := krbconfig.Load(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if err != nil && !errors.As(err, new(krbconfig.UnsupportedDirective)) {
		return nil, err
	}
	made, err := parsing(func() (*krb.Client, error) { return load(file, conf) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	l.client, l.modified = made, info.ModTime()
	return made, nil
}

var errMalformed = errors.New("the file is malformed")

// parsing turns a panic into an error, since the library indexes past the end of a file that is cut short.
func parsing(load func() (*krb.Client, error)) (_ *krb.Client, err error) {
	defer func() {
		if recover() != nil {
			err = errMalformed
		}
	}()
	return load()
}

// fromKeytab logs in as the keytab's first principal, as MIT Kerberos does.
func fromKeytab(file string, conf *krbconfig.Config) (*krb.Client, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	keys := keytab.New()
	if keys.Unmarshal(data) != nil || len(keys.Entries) == 0 { // the library's message quotes the keys
		return nil, errMalformed
	}
	principal := keys.Entries[0].Principal
	made := krb.NewWithKeytab(strings.Join(principal.Components, "/"), principal.Realm, keys, conf, krb.DisablePAFXFAST(true))
	return made, made.Login()
}

func fromTicketCache(file string, conf *krbconfig.Config) (*krb.Client, error) {
	tickets, err := credentials.LoadCCache(file)
	if err != nil {
		return nil, err
	}
	return krb.NewFromCCache(tickets, conf, krb.DisablePAFXFAST(true))
}
