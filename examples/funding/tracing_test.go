package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/tracing/tracetest"
	"github.com/weirstream/weir/weirtest"
)

func TestAnInquiryIsOneTraceAcrossACrash(t *testing.T) {
	var spans tracetest.Recorder
	r := weirtest.Start(t, Build, weirtest.SpecFile("spec.yaml"), weirtest.Fake(Service).With(&fakeAPI{}), spans.Record())
	weirtest.Send(r, Companies, Company{"c1"})
	r.Advance(time.Second / 2)
	r.Crash()
	r.End()
	spans.WantTree(t, `
		read companies
		  process start
		    inquiry
		      call find-funding
		        process finish
		          write funded`)
	if inquiry := spans.Spans("inquiry")[0]; inquiry.End.Sub(inquiry.Start) != 3*time.Second/2 || inquiry.Attributes["company_id"] != "c1" {
		t.Errorf("got the span %+v", inquiry)
	}
}

func TestEachRequestCarriesItsCompanysTrace(t *testing.T) {
	var parents []string
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		parents = append(parents, r.Header.Get("traceparent"))
		http.NotFound(w, r)
	}))
	defer service.Close()
	var spans tracetest.Recorder
	weirtest.Run(t, Build, weirtest.Real(Service), weirtest.Set("resources.funding-api.url", service.URL),
		weirtest.Input(Companies, Company{"c1"}, Company{"c2"}), spans.Record())

	inquiries := spans.Spans("inquiry")
	if len(parents) != 2 || len(inquiries) != 2 || inquiries[0].TraceID == inquiries[1].TraceID {
		t.Fatalf("got requests with the parents %q, and the spans %+v", parents, inquiries)
	}
	for i, inquiry := range inquiries {
		if !strings.Contains(parents[i], inquiry.TraceID) {
			t.Errorf("request %d has the parent %s, which is not in trace %s", i, parents[i], inquiry.TraceID)
		}
	}
}
