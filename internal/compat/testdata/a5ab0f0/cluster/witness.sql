--
-- PostgreSQL database dump
--

\restrict iFTnILcwROqzfVyawxhtDyaCAsvnPHq8kc46nm1vBtr2BMHUbv05kOKsIYfHA6g

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: picket_witness; Type: TABLE; Schema: public; Owner: fence
--

CREATE TABLE public.picket_witness (
    name text NOT NULL,
    record text DEFAULT ''::text NOT NULL,
    holder text NOT NULL,
    expires timestamp with time zone NOT NULL
);


ALTER TABLE public.picket_witness OWNER TO fence;

--
-- Data for Name: picket_witness; Type: TABLE DATA; Schema: public; Owner: fence
--

COPY public.picket_witness (name, record, holder, expires) FROM stdin;
default	{"version":1,"serial":39,"ledger":"cdfrz44s33duefgpaq2cuodcgv","position":{"epoch":36,"hash":"af34b836c25ec80c168e3ca025f1245d659a5a8be2e9b27bceeae9bfffff2ef0"},"checkpoint":"picket/cdfrz44s33duefgpaq2cuodcgv\\n51\\nJlvcfdn0S4HBUsEDy46O0m1hRBNc0k6R+WT3DifcIsg=\\nformat 1\\n\\n— picket/cdfrz44s33duefgpaq2cuodcgv m6nTMFO/t6ZrLsHUDXFx/Y+Akm8ui+7EDSoe/hgKm+quZQhTORVonrZtyw4MGRPjf8lCq6B5QnTorE9LC87ygsBgrAI=\\n","targets":[{"name":"shop","kind":"kubernetes","prefixes":["drafts/1","drafts/2","drafts/3"]}]}	DSC3ODRN7Z5BLBGFITTOGGEQZD	-infinity
\.


--
-- Name: picket_witness picket_witness_pkey; Type: CONSTRAINT; Schema: public; Owner: fence
--

ALTER TABLE ONLY public.picket_witness
    ADD CONSTRAINT picket_witness_pkey PRIMARY KEY (name);


--
-- PostgreSQL database dump complete
--

\unrestrict iFTnILcwROqzfVyawxhtDyaCAsvnPHq8kc46nm1vBtr2BMHUbv05kOKsIYfHA6g
