package etcd

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/picket/picket/internal/files"
)

var options = []string{"tls", "ca", "cert", "key", "password_file"}

// location is a parsed etcd://[USER[:PASSWORD]@]HOST:PORT[,HOST:PORT…]/KEY[?OPTIONS].
type location struct {
	hosts   []string
	key     string
	user    *url.Userinfo
	options url.Values
}

// parse quotes nothing from the text: a misplaced password could be anywhere in it.
func parse(text string) (location, error) {
	bad := func(why string) (location, error) {
		return location{}, fmt.Errorf("the witness's URL %s; write etcd://[USER:PASSWORD@]HOST:PORT[,HOST:PORT]/KEY, with special characters percent-encoded", why)
	}
	rest, ok := strings.CutPrefix(text, "etcd://")
	authority, path, _ := strings.Cut(rest, "/")
	at := strings.LastIndex(authority, "@") + 1
	u, err := url.Parse("etcd://" + authority[:at] + "hosts/" + path) // package url takes one host only
	if !ok || err != nil || u.Host != "hosts" || u.Fragment != "" || strings.Contains(path, "@") {
		return bad("is malformed")
	}
	l := location{hosts: strings.Split(authority[at:], ","), key: u.Path, user: u.User}
	for _, host := range l.hosts {
		name, port, _ := net.SplitHostPort(host)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || name == "" {
			return bad("has a host that is not HOST:PORT")
		}
	}
	if l.key == "/" {
		return bad("has no key")
	}
	if l.options, err = url.ParseQuery(u.RawQuery); err != nil {
		return bad("has malformed options")
	}
	for name, values := range l.options {
		if !slices.Contains(options, name) || len(values) != 1 || values[0] == "" {
			return bad("has an unknown, empty or repeated option (there are " + strings.Join(options, ", ") + ")")
		}
	}
	switch {
	case l.options.Has("tls") && l.options.Get("tls") != "true":
		return bad("sets tls to something other than true")
	case l.options.Has("cert") != l.options.Has("key"):
		return bad("needs both of cert and key, or neither")
	case l.options.Has("password_file") && l.user == nil:
		return bad("has password_file and no user")
	}
	return l, nil
}

// password and tls read their files at each connection, so that those can be rotated.
func (l location) password() (string, error) {
	if path := l.options.Get("password_file"); path != "" {
		text, err := files.ReadSmall(path)
		return strings.TrimRight(string(text), "\r\n"), err
	}
	password, _ := l.user.Password()
	return password, nil
}

func (l location) tls() (*tls.Config, error) {
	if !slices.ContainsFunc([]string{"tls", "ca", "cert"}, l.options.Has) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if path := l.options.Get("ca"); path != "" {
		pem, err := files.ReadSmall(path)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New(path + " holds no PEM certificate")
		}
	}
	if l.options.Has("cert") {
		cert, certErr := files.ReadSmall(l.options.Get("cert"))
		key, keyErr := files.ReadSmall(l.options.Get("key"))
		pair, err := tls.X509KeyPair(cert, key)
		if err := cmp.Or(certErr, keyErr, err); err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
