-- The catalogue of a survey, version 1. docs/surveys.md describes it, and a change to it needs a new version.

CREATE TABLE observations (
    observation INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,          -- Follows from the file's name and header, so it survives a move.
    search TEXT NOT NULL,             -- A hash of its hits, which is the middle of each hit's id.
    request TEXT NOT NULL,            -- A hash of the options, and of the files' sizes and times.
    content TEXT,                     -- A hash of its header and of some samples, which survives a renaming.
    path TEXT NOT NULL,
    folder TEXT,                      -- Of its search. A relative one lies in the survey's folder.
    target TEXT,
    ra_deg REAL,
    dec_deg REAL,
    telescope TEXT,
    beam INTEGER,
    mjd REAL,                         -- Of its start, in UTC.
    duration_s REAL NOT NULL,
    low_hz REAL NOT NULL,             -- The band that was searched.
    high_hz REAL NOT NULL,
    max_drift_hz_per_s REAL NOT NULL,
    blind_share REAL                  -- At most this share of its band and time was blind.
);
CREATE INDEX observations_by_content ON observations (content);

CREATE TABLE hits (
    observation INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    hit INTEGER NOT NULL,             -- Its row in the search's hits.csv, counted from 1.
    kind TEXT NOT NULL,
    note TEXT,
    frequency_hz REAL NOT NULL,
    drift_hz_per_s REAL NOT NULL,
    time_s REAL NOT NULL,             -- From the observation's start.
    duration_s REAL NOT NULL,
    resolution_hz REAL NOT NULL,      -- The width of its bins, or its own width if that is greater.
    sigma REAL,
    cn0_db_hz REAL,
    barycentric_hz REAL,
    barycentric_drift_hz_per_s REAL,
    ra_deg REAL,                      -- Only a work unit's hits have a pointing of their own.
    dec_deg REAL,
    PRIMARY KEY (observation, hit)
) WITHOUT ROWID;

CREATE TABLE limits (
    observation INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    drift_hz_per_s REAL NOT NULL,
    cn0_db_hz REAL NOT NULL,          -- Half of the steady tones of this strength are found.
    PRIMARY KEY (observation, drift_hz_per_s)
) WITHOUT ROWID;

-- Observations that are judged together: scans in turn, simultaneous beams, or a single one.
CREATE TABLE cadences (
    cadence INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,          -- Follows from its observations and their roles.
    rules INTEGER NOT NULL,           -- The version of the rules that gave its verdicts.
    folder TEXT                       -- Of its report.
);

CREATE TABLE scans (
    cadence INTEGER NOT NULL REFERENCES cadences ON DELETE CASCADE,
    scan INTEGER NOT NULL,            -- Counted from 1.
    observation INTEGER NOT NULL REFERENCES observations,
    role TEXT NOT NULL,               -- on, off, beam or single.
    PRIMARY KEY (cadence, scan)
) WITHOUT ROWID;
CREATE INDEX scans_by_observation ON scans (observation);

-- What a cadence says of each signal. The observation and the hit are those in which it is strongest.
CREATE TABLE verdicts (
    cadence INTEGER NOT NULL REFERENCES cadences ON DELETE CASCADE,
    observation INTEGER NOT NULL,
    hit INTEGER NOT NULL,
    verdict TEXT NOT NULL,            -- event, unsure or rejected.
    reason TEXT,
    frequency_hz REAL NOT NULL,       -- These are of the track through all ON scans, at the hit's time.
    drift_hz_per_s REAL NOT NULL,
    barycentric_hz REAL,
    barycentric_drift_hz_per_s REAL,
    sigma REAL,
    PRIMARY KEY (cadence, observation, hit)
) WITHOUT ROWID;

-- The hits that an event or an unsure signal has in its other ON scans. A label on one of these is the signal's.
CREATE TABLE other_hits (
    other_observation INTEGER NOT NULL,
    other_hit INTEGER NOT NULL,
    cadence INTEGER NOT NULL REFERENCES cadences ON DELETE CASCADE,
    observation INTEGER NOT NULL,     -- These three are the key of its verdict.
    hit INTEGER NOT NULL
);
CREATE INDEX other_hits_by_cadence ON other_hits (cadence);

-- What users have said. Both are kept by id, and outlast what they refer to.
CREATE TABLE labels (
    id TEXT PRIMARY KEY,              -- A signal's.
    label TEXT,                       -- interesting, interference or unsure.
    note TEXT
) WITHOUT ROWID;

CREATE TABLE listings (
    id TEXT NOT NULL,                 -- An observation's.
    cadence TEXT NOT NULL,
    role TEXT NOT NULL,
    PRIMARY KEY (id, cadence)
) WITHOUT ROWID;

-- Each run makes the rest anew, from all of the above.
CREATE TABLE rules (shared_within_hz REAL NOT NULL, shared_targets INTEGER NOT NULL, masks TEXT);

CREATE TABLE occupancy (
    low_hz REAL PRIMARY KEY,
    high_hz REAL NOT NULL,
    targets INTEGER NOT NULL,         -- How many were observed there.
    occupancy REAL NOT NULL           -- The chance that one of them has a hit near a given frequency.
) WITHOUT ROWID;

CREATE TABLE shared_bands (low_hz REAL PRIMARY KEY, high_hz REAL NOT NULL, targets INTEGER NOT NULL) WITHOUT ROWID;

-- What the survey makes of each signal that its cadence did not reject: it is part of a candidate, or is rejected.
CREATE TABLE outcomes (
    cadence INTEGER NOT NULL,
    observation INTEGER NOT NULL,
    hit INTEGER NOT NULL,
    candidate TEXT,
    reason TEXT,
    PRIMARY KEY (cadence, observation, hit)
) WITHOUT ROWID;

-- The rows of candidates.csv.
CREATE TABLE candidates (
    rank INTEGER PRIMARY KEY,
    id TEXT NOT NULL,                 -- That of its earliest signal.
    target TEXT,
    ra_deg REAL,
    dec_deg REAL,
    barycentric_hz REAL,
    observations INTEGER NOT NULL,
    score REAL NOT NULL,
    score_strength REAL NOT NULL,
    score_repeats REAL NOT NULL,
    score_drift REAL NOT NULL,
    score_crowding REAL NOT NULL,
    score_company REAL NOT NULL,
    score_verdict REAL NOT NULL,
    verdict TEXT NOT NULL,
    kind TEXT NOT NULL,
    frequency_hz REAL NOT NULL,
    drift_hz_per_s REAL NOT NULL,
    barycentric_drift_hz_per_s REAL,
    mjd REAL,
    sigma REAL,
    cn0_db_hz REAL,
    label TEXT,
    note TEXT,
    folder TEXT
);

-- Every signal with its last verdict.
CREATE VIEW signals AS
SELECT observations.id || '-' || search || '-' || verdicts.hit AS id,
    target,
    coalesce(hits.ra_deg, observations.ra_deg) AS ra_deg,
    coalesce(hits.dec_deg, observations.dec_deg) AS dec_deg,
    mjd + time_s / 86400 AS mjd,
    kind,
    verdicts.frequency_hz,
    verdicts.drift_hz_per_s,
    verdicts.barycentric_hz,
    verdicts.barycentric_drift_hz_per_s,
    verdicts.sigma,
    cn0_db_hz,
    CASE WHEN outcomes.reason IS NULL THEN verdict ELSE 'rejected' END AS verdict,
    coalesce(outcomes.reason, verdicts.reason) AS reason,
    candidate,
    label,
    labels.note,
    verdicts.cadence,
    verdicts.observation,
    verdicts.hit
FROM verdicts
JOIN observations USING (observation)
JOIN hits USING (observation, hit)
LEFT JOIN outcomes USING (cadence, observation, hit)
LEFT JOIN labels ON labels.id = observations.id || '-' || search || '-' || verdicts.hit;
