//! A text renderer. Like a GL context and its textures, it and its atlases are not `Send`.

use crate::level::{Level, TileSet};
use crate::player::Player;
use framemill::assets::{BoxError, FinishContext, Finisher, Host, Size};
use std::rc::Rc;

pub struct Screen {
    show: fn(&str),
    shown: String,
    /// Each atlas holds a clone, as a texture keeps its context.
    context: Rc<()>,
}

pub struct Atlas {
    pictures: [char; 256],
    _context: Rc<()>,
}

impl Screen {
    pub fn new(show: fn(&str)) -> Self {
        Self { show, shown: String::new(), context: Rc::new(()) }
    }

    pub fn atlases(&self) -> usize {
        Rc::strong_count(&self.context) - 1
    }

    pub fn present(&mut self, text: String) {
        if text != self.shown {
            (self.show)(&text);
            self.shown = text;
        }
    }

    pub fn draw_loading(&mut self, name: &str, progress: f32) {
        self.present(format!("Loading {name} [{:10}]", "=".repeat((progress * 10.0) as usize)));
    }

    pub fn draw_level(&mut self, level: &Level, atlas: &Atlas, player: &Player) {
        let mut text = String::new();
        for (y, row) in level.rows.iter().enumerate() {
            text.extend(row.iter().enumerate().map(|(x, &symbol)| match (y, x) {
                place if place == player.place => '@',
                place if player.coins.contains(&place) => ' ',
                _ => atlas.pictures[usize::from(symbol)],
            }));
            text.push('\n');
        }
        self.present(text);
    }
}

impl Host for Screen {
    type Lent<'frame> = Self;
}

pub struct MakeAtlas;

impl Finisher<Screen> for MakeAtlas {
    type Input = TileSet;
    type Asset = Atlas;

    fn size(&self, _: &TileSet) -> Size {
        Size::ram(size_of::<Atlas>() as u64)
    }

    fn finish(
        &mut self,
        screen: &mut Screen,
        tiles: TileSet,
        _: &FinishContext<'_>,
    ) -> Result<Atlas, BoxError> {
        let mut pictures = ['?'; 256];
        for (symbol, (picture, _)) in tiles.0 {
            pictures[usize::from(symbol)] = picture;
        }
        Ok(Atlas { pictures, _context: Rc::clone(&screen.context) })
    }
}
