package app

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A place is a file or folder, whatever it is called and whether or not it exists yet.
// The zero place is nowhere.
type place struct {
	// path is absolute and holds no link. It is empty for the file behind a stream.
	path string
	// info is nil until the file exists.
	info fs.FileInfo
}

const separator = string(filepath.Separator)

func locate(path string) place {
	var p place
	if info, err := os.Stat(path); err == nil {
		p.info = info
	}
	linksLeft := 255
	p.path = followLinks(absolute(path), &linksLeft)
	return p
}

// placeBehind finds the file that a standard stream is redirected to.
func placeBehind(stream any) place {
	if file, ok := stream.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return place{info: info}
		}
	}
	return place{}
}

// absolute does not clean the path where links come first, because link/.. is not the link's folder.
func absolute(path string) string {
	if runtime.GOOS == "windows" {
		if full, err := filepath.Abs(path); err == nil {
			return full
		}
	}
	if folder, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		return folder + separator + path
	}
	return path
}

// followLinks is [filepath.EvalSymlinks] for a path whose end, or whose target, may not exist.
func followLinks(path string, linksLeft *int) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	folder, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), separator))
	if folder == "" || name == "" {
		return filepath.Clean(path)
	}
	folder = followLinks(folder, linksLeft)
	path = filepath.Join(folder, name)
	target, err := os.Readlink(path)
	if err != nil || *linksLeft == 0 {
		return path
	}
	if *linksLeft--; !filepath.IsAbs(target) {
		target = folder + separator + target
	}
	return followLinks(target, linksLeft)
}

func (p place) exists() bool   { return p.info != nil }
func (p place) isFolder() bool { return p.exists() && p.info.IsDir() }

// isDevice reports whether what is written there does not come back, as with a terminal.
func (p place) isDevice() bool { return p.exists() && p.info.Mode()&fs.ModeCharDevice != 0 }

func (p place) parent() place { return locate(filepath.Dir(p.path)) }

func (p place) is(other place) bool {
	switch {
	case p.exists() && other.exists():
		return os.SameFile(p.info, other.info)
	case p.exists() || other.exists() || p.path == "":
		return false
	case runtime.GOOS == "windows" || runtime.GOOS == "darwin": // their disks seldom tell letter case
		return strings.EqualFold(p.path, other.path)
	}
	return p.path == other.path
}

// isWithin reports whether p is the folder, or anywhere below it.
func (p place) isWithin(folder place) bool {
	for ; !p.is(folder); p = p.parent() {
		if p.path == "" || filepath.Dir(p.path) == p.path {
			return false
		}
	}
	return true
}

// isMatchedBy reports whether a clean glob matches p under any name, or will once p exists.
func (p place) isMatchedBy(glob string) bool {
	if !isGlob(glob) {
		return p.is(locate(glob))
	}
	names, _ := filepath.Glob(glob) // a bad pattern is reported when the input is listed
	if slices.ContainsFunc(names, p.isNamed) {
		return true
	}
	matchesName, _ := filepath.Match(filepath.Base(glob), filepath.Base(p.path))
	return matchesName && !p.exists() && p.path != "" && p.parent().isMatchedBy(filepath.Dir(glob))
}

// isNamed saves following the links of each of a glob's files, which may be many.
func (p place) isNamed(path string) bool {
	if info, err := os.Stat(path); err == nil {
		return p.is(place{info: info})
	}
	return p.is(locate(path))
}

func isGlob(path string) bool { return strings.ContainsAny(path, "*?[") }
