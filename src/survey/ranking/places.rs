//! Numbers the places in the sky that a survey has looked at. Two pointings are one place if they have one name, or if
//! they lie close together.

use std::collections::HashMap;

use crate::model::{SkyPosition, plain_name};

pub struct Places {
    radius_degrees: f64,
    by_name: HashMap<String, u32>,
    /// The first position of each place, by the cube of a grid that its unit vector lies in.
    by_cube: HashMap<[i32; 3], Vec<(SkyPosition, u32)>>,
    count: u32,
}

impl Places {
    pub fn new(radius_degrees: f64) -> Self {
        Self { radius_degrees, by_name: HashMap::new(), by_cube: HashMap::new(), count: 0 }
    }

    /// All that has neither a name nor a position is one place, number 0, since nothing shows that it differs.
    pub fn number_of(&mut self, name: Option<&str>, position: Option<SkyPosition>) -> u32 {
        let name = name.map(plain_name);
        let named = name.as_ref().and_then(|name| self.by_name.get(name).copied());
        let nearby = position.and_then(|position| self.near(position));
        let number = named.or(nearby).unwrap_or_else(|| {
            let is_known = name.is_some() || position.is_some();
            self.count += u32::from(is_known);
            if is_known { self.count } else { 0 }
        });
        self.by_name.extend(name.map(|name| (name, number)));
        if let Some(position) = position.filter(|_| nearby.is_none()) {
            self.by_cube.entry(self.cube_of(position)).or_default().push((position, number));
        }
        number
    }

    fn cube_of(&self, position: SkyPosition) -> [i32; 3] {
        position.unit_vector().map(|coordinate| (coordinate / self.radius_degrees.to_radians()).floor() as i32)
    }

    fn near(&self, position: SkyPosition) -> Option<u32> {
        let [x, y, z] = self.cube_of(position);
        let cubes = (0..27).map(|index| [x + index % 3 - 1, y + index / 3 % 3 - 1, z + index / 9 - 1]);
        let known = cubes.filter_map(|cube| self.by_cube.get(&cube)).flatten();
        let distances = known.map(|&(other, number)| (position.degrees_from(other), number));
        let (degrees, number) = distances.min_by(|(a, _), (b, _)| a.total_cmp(b))?;
        (degrees <= self.radius_degrees).then_some(number)
    }
}
