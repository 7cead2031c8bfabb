package pgtable

import (
	"crypto/tls"
	"errors"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var choosesTLS = regexp.MustCompile(`[?&](sslmode|ssl|service)=`)

// needsTLS reports whether a connection leaves this machine with no sslmode chosen. The default of pgx
// would then give the rows, and the password, to whoever answers.
func needsTLS(url string, config *pgconn.Config) bool {
	if choosesTLS.MatchString(url) || os.Getenv("PGSSLMODE") != "" || os.Getenv("PGSERVICE") != "" {
		return false
	}
	return isRemote(config.Host) || slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return isRemote(f.Host) })
}

func isRemote(host string) bool {
	network, _ := pgconn.NetworkAddress(host, 0)
	ip, _ := netip.ParseAddr(host) // a name gives the zero address
	return network != "unix" && !strings.EqualFold(host, "localhost") && !ip.IsLoopback()
}

func withVerifiedTLS(url string) string {
	base, query, _ := strings.Cut(url, "?")
	return strings.TrimSuffix(base+"?sslmode=verify-full&"+query, "&")
}

func isUntrusted(err error) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](err)
	return is
}

// failsTLS reports whether the server has no TLS that can be trusted. pgx has no type for a refusal.
func failsTLS(err error) bool {
	return isUntrusted(err) || strings.Contains(err.Error(), "server refused TLS")
}
