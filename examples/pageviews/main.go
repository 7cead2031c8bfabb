// Pageviews adds each member's name and company to their page views.
package main

import (
	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
)

// A View is one member's visit to a page. Its time is only passed on, so it stays as it was written.
type View struct {
	MemberID int64  `json:"member_id"`
	Page     string `json:"page"`
	Time     string `json:"time"`
}

// A Profile says who a member is.
type Profile struct {
	MemberID int64  `json:"member_id"`
	Name     string `json:"name"`
	Company  string `json:"company"`
}

// A DecoratedView has an empty name and company if its member has no profile.
type DecoratedView struct {
	View
	Name    string `json:"name"`
	Company string `json:"company"`
}

var (
	Views     = weir.NewSource("page-views", codec.JSON[View]())
	Profiles  = weir.NewSource("profiles", codec.JSON[Profile]())
	Decorated = weir.NewSink("decorated", codec.JSON[DecoratedView]())
)

// Build wires the pipeline.
func Build(p *weir.Pipeline) {
	profiles := weir.NewTable("profiles", weir.KeyBy(weir.Read(p, Profiles), func(p Profile) int64 { return p.MemberID }))
	views := weir.KeyBy(weir.Read(p, Views).Filter(View.isValid), func(v View) int64 { return v.MemberID })
	weir.LeftJoin("decorate", views, profiles, decorate).To(Decorated)
}

func (v View) isValid() bool { return v.Page != "" && v.MemberID >= 1 }

func decorate(v View, p Profile, _ bool) DecoratedView { return DecoratedView{v, p.Name, p.Company} }

func main() { app.Main("pageviews", Build) }
