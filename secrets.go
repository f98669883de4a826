package picket

import (
	"crypto/tls"
	"os"
	"strings"
	"sync/atomic"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/files"
)

// tokenSource keeps the token in a closure, where no formatting verb finds it.
func tokenSource(config Config) (func() string, error) {
	if config.Token != "" || config.TokenFile == "" {
		token, err := cleanToken(config.Token)
		return func() string { return token }, err
	}
	path := config.TokenFile
	first, err := readToken(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return func() string { return first }, nil // a pipe can be read only once
	}
	var last atomic.Pointer[string]
	last.Store(&first)
	return func() string {
		// A file caught while it is being replaced must not cost a lease.
		if token, err := readToken(path); err == nil {
			last.Store(&token)
		}
		return *last.Load()
	}, nil
}

func readToken(path string) (string, error) {
	text, err := files.ReadSmall(path)
	if err != nil {
		return "", fence.Errorf(fence.Invalid, "Cannot read the token file: %v", err)
	}
	token, err := cleanToken(string(text))
	if err != nil || token == "" {
		return "", fence.Errorf(fence.Invalid, "The token file %s must hold one token and nothing else.", path)
	}
	return token, nil
}

func cleanToken(text string) (string, error) {
	token := strings.TrimSpace(text)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fence.Errorf(fence.Invalid, "The token contains a space, a line break or a character outside ASCII. Pass it exactly as it was issued.")
	}
	return token, nil
}

func readCertificate(certFile, keyFile string) (*tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, fence.Errorf(fence.Invalid, "A client certificate needs both its certificate file and its key file.")
	}
	cert, err := files.ReadSmall(certFile)
	if err != nil {
		return nil, fence.Errorf(fence.Invalid, "Cannot read the client certificate: %v", err)
	}
	key, err := files.ReadSmall(keyFile)
	if err != nil {
		return nil, fence.Errorf(fence.Invalid, "Cannot read the client certificate's key: %v", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fence.Errorf(fence.Invalid, "%s and %s are not a certificate and its key: %v", certFile, keyFile, err)
	}
	return &pair, nil
}
