// Package guard decides who may use what Weir serves over HTTP, and runs the server for it.
//
// Without a token, only a caller on the same machine is trusted. With one, every caller must give
// it, since a proxy on the same machine makes anyone look local.
package guard

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// TokenVariable is the environment variable in which commands look for the token.
// A flag would show it in the list of processes.
const TokenVariable = "WEIR_TOKEN"

// Public lets any caller in, but no web page that has pointed its own name at the loopback address.
func Public(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if isOverLoopback(r) && !namesLoopback(r.Host) {
			http.Error(w, "the Host header names another machine: ask for localhost or 127.0.0.1", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Private is [Public] for callers that give the token, as a bearer token or as the password of basic
// authentication. If the token is empty, it is for callers on this machine. Another site's page
// cannot make a browser post to it.
func Private(token string, next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return Public(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case token != "" && !gives(r, token):
			// Basic makes a browser ask for it, and send it with each request of a page.
			w.Header().Add("WWW-Authenticate", `Basic realm="weir"`)
			w.Header().Add("WWW-Authenticate", `Bearer realm="weir"`)
			http.Error(w, "this needs the token: send it as \"Authorization: Bearer TOKEN\", or as the password with any user name", http.StatusUnauthorized)
		case token == "" && (!isOverLoopback(r) || isForwarded(r)):
			http.Error(w, "this answers other machines only with a token, and none is set: start the server with "+TokenVariable, http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	}))
}

func gives(r *http.Request, token string) bool {
	_, given, isBasic := r.BasicAuth()
	if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); !isBasic && strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(rest)
	}
	// Hashes have one length, so the time taken tells nothing of the token's.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// isOverLoopback looks at both ends, since a service mesh hands on outside calls from a loopback address.
func isOverLoopback(r *http.Request) bool {
	local, isKnown := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return isLoopback(r.RemoteAddr) && (!isKnown || isLoopback(local.String()))
}

func isForwarded(r *http.Request) bool {
	return r.Header.Get("Forwarded") != "" || r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("X-Real-Ip") != ""
}

func isLoopback(hostPort string) bool {
	address, err := netip.ParseAddr(hostOf(hostPort))
	return err == nil && address.IsLoopback()
}

// namesLoopback counts the unspecified address, which is what a server on every interface prints as its own.
func namesLoopback(hostPort string) bool {
	address, err := netip.ParseAddr(hostOf(hostPort))
	return strings.EqualFold(hostOf(hostPort), "localhost") || err == nil && (address.IsLoopback() || address.IsUnspecified())
}

func hostOf(hostPort string) string { return (&url.URL{Host: hostPort}).Hostname() }
