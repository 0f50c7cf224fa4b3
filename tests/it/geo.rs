//! Places. The figures are those that Redis gives.

use crate::harness::transcript;

const PLACES: &str = "GEOADD g -9.1393 38.7223 lisbon -3.7038 40.4168 madrid -8.6291 41.1579 porto";

#[test]
fn places_have_positions_hashes_and_distances() {
    transcript(&format!(
        r"
        a> {PLACES}                  < 3   ! zadd g   = same
        a> GEOADD g 0 0 x 0 86 y     < -ERR invalid longitude,latitude pair 0.000000,86.000000
        a> GEOPOS g lisbon x         < [[-9.139302670955658 38.72230020357075] (nil)]
        a> GEOHASH g madrid x        < [ezjmgtwuzj0 (nil)]
        a> GEODIST g lisbon porto km   < 274.3731
        "
    ));
}

#[test]
fn a_search_takes_the_nearest_in_a_circle_or_a_box() {
    transcript(&format!(
        r"
        a> {PLACES}                                                   < 3   ! zadd g   = same
        a> GEOSEARCH g FROMMEMBER porto BYRADIUS 500 km DESC          < [madrid lisbon porto]
        a> GEOSEARCH g FROMMEMBER porto BYBOX 900 200 km ASC          < [porto madrid]
        a> GEORADIUS g -4 40 inf m COUNT 1                            < [madrid]
        a> GEORADIUSBYMEMBER g paris 1 m                              < -ERR could not decode requested zset member
        "
    ));
}

#[test]
fn a_search_reaches_over_the_antimeridian_and_the_pole() {
    transcript(
        r"
        effects off
        a> GEOADD g 179.99 0 west -179.99 0 east 180 0 edge 90 85 near -90 85 far    < 5
        a> GEORADIUSBYMEMBER g east 3 km ASC                                         < [east edge west]
        a> GEORADIUSBYMEMBER g near 1200 km ASC                                      < [near far]
        ",
    );
}

#[test]
fn a_stored_search_is_logged_as_its_result() {
    transcript(&format!(
        r"
        a> {PLACES}                                                   < 3   ! zadd g   = same
        a> GEOSEARCHSTORE to g FROMMEMBER porto BYRADIUS 1 m STOREDIST   < 1
           ! geosearchstore to   = MULTI  = DEL to  = ZADD to 0 porto  = EXEC
        a> GEORADIUS g 0 0 1 m STORE store STORE to                   < 0   ! del to   = DEL to
        a> GEORADIUS g 0 0 1 m STORE to                               < 0
        "
    ));
}
